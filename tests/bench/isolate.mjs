// The isolated-vm peer. For each line {source, document} it runs the function `source` in a new isolate, and answers with its
// output and the time that took, which leaves out the pipe.

import { createInterface } from "node:readline";
import ivm from "isolated-vm";

for await (const line of createInterface({ input: process.stdin })) {
  const { source, document } = JSON.parse(line);
  const start = process.hrtime.bigint();
  const isolate = new ivm.Isolate({ memoryLimit: 128 });
  const output = isolate.createContextSync().evalClosureSync(`return (${source})($0)`, [document], { timeout: 30_000 });
  isolate.dispose();
  console.log(JSON.stringify({ output, nanoseconds: Number(process.hrtime.bigint() - start) }));
}
