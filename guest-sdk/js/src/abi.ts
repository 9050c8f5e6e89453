// The constants of abi/SPEC.md.

export const STEP_PROCESS = 1;
export const STEP_VALIDATE = 2;
export const STEP_HANDLE_RESULTS = 4;

export const VERDICT_PENDING = -1;
export const VERDICT_SUCCEEDED = 0;
export const VERDICT_FAILED = 1;
export const VERDICT_RETRY = 2;
export const VERDICT_THROTTLED = 3;

export const STATUS_OK = 0;
export const STATUS_FAILED = 1;
export const STATUS_RETRY = 2;
export const STATUS_NOT_FOUND = 3;
export const STATUS_TIMEOUT = 4;

export const PART_DATA = 0;
export const PART_CONTENT_TYPE = 1;
export const PART_EDGE = 2;
export const PART_ERROR = 3;
export const PART_ID = 4;
export const PART_HEAD = 5;

/** The first edge of each status, indexed by status. */
export const STATUS_EDGES = ["success", "fail_operation", "fail_operation", "notfound", "timeout", "cancelled"] as const;

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

/** The part of Host that a Context needs. The test host implements it too. */
export type MessageHost = Omit<Host, keyof WebHost | "setRuntime" | "fillRandom" | "mapStack"> & Pick<WebHost, "decodeUTF8" | "encodeUTF8">;
