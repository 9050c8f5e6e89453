/** The responses that the pages for search, logs, usage, tenants, endpoints and scripts read. */
declare namespace Api {
  type Filter = Record<string, string>;
  type RepairResult = { count: number; skipped?: number };
  type ErrorGroup = { id: string; pattern: string; count: number; channels: string[]; first: string; last: string; exampleId: string };
  type EditRecord = { time: string; principal?: string; replaced: string[] };
  type FlowNode = {
    id: string;
    parent?: string;
    depth: number;
    via?: string;
    missing?: boolean;
    channel?: string;
    state?: Item["state"];
    attempts?: number;
    created?: string;
    finished?: string;
    error?: string;
    notifyConfig?: string;
    notifyKey?: string;
  };

  type LogEntry = LogLine & { kind: "guest" | "failure" | "dropped"; node?: string; id?: string; stored?: boolean; dropped?: number };
  type Usage = { runs: number; failures: number; cpuSeconds: number; storedBytes: number };
  type HourlyUsage = Usage & { hour: string; channels: (Usage & { name: string })[] };
  type Tenant = { name: string; suspended?: boolean; deleting?: boolean; storedBytes?: string };

  type Endpoint = {
    name: string;
    path: string;
    revision: string;
    warnings?: string[];
    channel: string;
    auth?: "token" | "none";
    headers?: string[];
    cors?: string[];
    anonymousRate?: number;
  };
  type Webhook = {
    id: string;
    created: string;
    warnings?: string[];
    channel: string;
    headers?: string[];
    idempotencyHeader?: string;
    idempotencyPointer?: string;
    idempotencyTTL?: string;
    keepCompressed?: boolean;
  };

  type Script = { language: string; fileName?: string; source: string };
  type SourcePosition = { file: string; line: number; column: number };
  type Effect = Message & { operation: string; name?: string; options?: { name: string; value: string }[] };
  type TrialResult = Result & { position?: SourcePosition; effects?: Effect[]; warnings?: string[] };
}
