package main

import (
	"testing"

	"github.com/sluice/sluice/internal/smalldisk"
)

func TestAddressIsReplacedOnFullDisk(t *testing.T) {
	smalldisk.Run(t, 1<<20, func(directory string) {
		data := dataDirectory(directory)
		for _, expected := range []string{"http://127.0.0.1:1", "http://127.0.0.1:2"} {
			if err := data.writeAddress(expected); err != nil {
				t.Fatal(err)
			}
			if actual, err := data.readLine(addressFile); actual != expected {
				t.Fatalf("address = %q, %v; expected %q", actual, err, expected)
			}
			smalldisk.Fill(t, directory)
		}
	})
}
