package project

import (
	"fmt"
	"io"
	"os"

	"github.com/sluice/sluice/internal/contenttype"
	"github.com/sluice/sluice/runtime/model"
)

// ReadWarmup returns a sample for each file.
func ReadWarmup(paths []string) (samples model.Warmup, err error) {
	for _, path := range paths {
		document, err := readSample(path)
		if err != nil {
			return nil, fmt.Errorf("read a warmup sample: %w", err)
		}
		samples = append(samples, model.Sample{Document: document, ContentType: contenttype.Detect(path, document)})
	}
	return samples, samples.Check()
}

func readSample(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	document, err := io.ReadAll(io.LimitReader(file, model.MaxWarmupBytes+1))
	if len(document) > model.MaxWarmupBytes {
		return nil, fmt.Errorf("%s has more than %d bytes: use a smaller document", path, model.MaxWarmupBytes)
	}
	return document, err
}
