// Package js embeds the TypeScript source of the script SDK, from which Sluice builds the prelude of every script.
package js

import "embed"

// Source holds the directory src. The prelude's entry point is src/prelude.ts.
//
//go:embed src
var Source embed.FS
