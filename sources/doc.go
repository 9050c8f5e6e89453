// Package sources is the parent of the built-in implementations of runtime.Source. docs/messaging/sources.md describes them.
package sources
