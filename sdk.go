// Package sluice carries the sources of the guest SDKs, which sluice new copies
// into each project. To embed Sluice in a program, see the package runtime.
package sluice

import "embed"

// SDK holds those sources under their paths in this repository, which is why it is declared at its root.
//
//go:embed LICENSE abi/*.go guest-sdk/guest/*.go guest-sdk/guesttest/*.go
//go:embed guest-sdk/rust/Cargo.toml guest-sdk/rust/src
//go:embed guest-sdk/js/package.json guest-sdk/js/src guest-sdk/js/testing
var SDK embed.FS
