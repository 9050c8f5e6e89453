package abi

// CompletionDescriptor is the WASI file descriptor through which a language runtime's event loop awaits concurrent operations.
// A blocking poll_oneoff on it performs OpAwait. It is then readable until the guest consumes that answer with OpAwait.
const CompletionDescriptor = 1000
