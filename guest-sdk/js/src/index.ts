// The module "sluice". In the sandbox, the prelude provides its values.

/// <reference path="./engine.d.ts" />
/// <reference path="./web/host.d.ts" />

export type { Context, Handler } from "./context.ts";
export { OperationError } from "./errors.ts";
export type {
  AbortOptions,
  CallOptions,
  Duration,
  EmitOptions,
  NotifyOptions,
  Reply,
  RequestOptions,
  StateOptions,
  WaitOptions,
} from "./options.ts";
export type { Data, Result } from "./result.ts";
