/** JSON source text access, which TypeScript's library lacks. */
interface JSON {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
}

/** The parts of the HTTP API's responses that the console reads. */
declare namespace Api {
  type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
  type Role = "admin" | "deploy" | "send" | "work" | "read";
  type Queue = "work" | "deferred" | "success" | "failure" | "fallout" | "cancelled";
  type List<T> = { items: T[]; next?: string };
  type Problem = { code?: string; detail?: string; falloutId?: string; [member: string]: unknown };
  type Identity = { tenant: string; role: Role; channels?: string[]; principal: string; root?: boolean };

  type Channel = {
    name: string;
    processor: string;
    revision: string;
    updated: string;
    version?: string;
    kind?: string;
    entry?: string;
    warnings?: string[];
    paused?: boolean;
    routes?: Record<string, string[]>;
    receive?: { config: string; key?: string };
    records?: { to?: string };
    handleResults?: string;
  };
  type Version = { version: string; kind?: string; entry?: string; size: number; deployed: string; current?: boolean };

  type Runs = { byResult: Record<string, number> | null; byLatency: number[] | null; seconds: number };
  type ChannelStats = {
    name: string;
    queues?: Partial<Record<Queue, number>>;
    oldest?: string;
    calls?: Runs;
    queued?: Runs;
  };
  type Stats = {
    node: string;
    time: string;
    storedBytes: number;
    channels: ChannelStats[] | null;
    latencyBounds: number[];
  };

  type Message = { document?: Json; documentBase64?: string; contentType?: string; registers?: Record<string, string> };
  type LogLine = { time: string; level: string; channel: string; text: string };
  type Result = Message & { edges?: string[]; errorDetail?: string; logs?: LogLine[] };
  type Wait = {
    kind: "notification" | "request" | "sleep" | "reply";
    config?: string;
    key?: string;
    channel?: string;
    requestId?: string;
    since: string;
    deadline: string;
  };
  type Item = Result & {
    id: string;
    channel: string;
    state: "queued" | "running" | "waiting" | "succeeded" | "failed" | "cancelled";
    attempts: number;
    created?: string;
    finished?: string;
    notBefore?: string;
    parent?: string;
    children?: string[];
    blockedBy?: string;
    queue?: Queue;
    sentTo?: string;
    version?: string;
    limited?: { reason: string; until?: string };
    awaits?: Wait[];
    preview?: string;
    indexed?: Record<string, string>;
    inputSize?: number;
    inputTruncated?: boolean;
    warnings?: string[];
    waitingFor?: Wait;
    progress?: { read: number; size: number; records: number; rejected: number };
    history?: { ended: string; node?: string; error: string; edit?: EditRecord }[];
    payloadRef?: string;
    documentRef?: string;
    input?: Message;
    inputRef?: string;
  };

  type Child = Partial<Pick<Item, "channel" | "state" | "queue">> & { id: string; via?: string; notifyConfig?: string; missing?: boolean };
  type UpgradeResult = { count: number; refused: number; refusals?: { id: string; error: string }[] };

  type NotifyConfig = { name: string; updated: string; schema?: Json; ttl?: string; onExpire?: string; warnings?: string[] };
  type Notification = { id: string; key: string; dataBase64?: string; created?: string; expires?: string };
  type Waiter = { key: string; since: string; deadline: string; messageId?: string; node?: string };
  type Schedule = {
    name: string;
    revision: string;
    warnings?: string[];
    cron: string;
    timeZone?: string;
    channel: string;
    document?: string;
    contentType?: string;
    registers?: Record<string, string>;
    overlap?: string;
    next?: string;
    last?: string;
    lastMessage?: string;
    lastOutcome?: Pick<Item, "state" | "queue"> & { error?: string };
  };
}
