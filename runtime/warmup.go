package runtime

import "github.com/sluice/sluice/runtime/model"

type (
	// Sample is a Document, with its ContentType, that a guest processes before its snapshot is taken.
	Sample = model.Sample
	// Warmup is the samples of one version: at most 8, of 256 KiB in total.
	Warmup = model.Warmup
)
