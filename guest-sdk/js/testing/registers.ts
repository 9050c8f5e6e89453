// The rules for registers, from abi/SPEC.md.

export type Registers = Record<string, string>;

const MAX_NAME_BYTES = 256;

export function getNamespace(name: string): string {
  return name.includes(".") ? name.slice(0, name.indexOf(".")) : "default";
}

/** Returns the reason that a handler may not set the register `name`, if there is one. */
export function checkRegisterName(name: string): string | undefined {
  if (getNamespace(name) === "sys") return `the register "${name}" is written by the host only: use another namespace`;
  const isValid = /^[^=\p{Cc}]+$/u.test(name) && new TextEncoder().encode(name).length <= MAX_NAME_BYTES;
  return isValid ? undefined : `the register name "${name}" must be 1 to ${MAX_NAME_BYTES} bytes, without "=" or control characters`;
}

export function filterRegisters(registers: Registers, isIncluded: (namespace: string) => boolean): Registers {
  return Object.fromEntries(Object.entries(registers).filter(([name]) => isIncluded(getNamespace(name))));
}

/** Returns the registers that a callee sees. */
export function passRegisters(registers: Registers, namespaces: string[]): Registers {
  const isPassed = (namespace: string) => namespaces.includes("*") || namespaces.includes(namespace);
  return filterRegisters(registers, (namespace) => namespace !== "sys" && namespace !== "return" && isPassed(namespace));
}

/** Returns the `return.*` registers, without that prefix. */
export function listReturned(registers: Registers): Registers {
  const entries = Object.entries(filterRegisters(registers, (namespace) => namespace === "return"));
  return Object.fromEntries(entries.map(([name, value]) => [name.slice("return.".length), value]));
}

/** Returns `registers` with the content of `namespace` replaced by `returned`. */
export function receiveRegisters(registers: Registers, namespace: string, returned: Registers): Registers {
  const received = filterRegisters(registers, (other) => other !== namespace);
  for (const [name, value] of Object.entries(returned)) received[`${namespace}.${name}`] = value;
  return received;
}
