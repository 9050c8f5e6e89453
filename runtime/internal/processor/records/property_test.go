package records

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// edgeCaseValues are values that a parser or a spreadsheet is likely to alter.
var edgeCaseValues = []string{
	"007", "=1+1", "+49 30", "-x", "@SUM(A1)", "'tis", "1234567890123456789", "1e5", "1.50", "3/4", "MAR-01", "TRUE",
	`12" pipe`, `"q"`, "a,b", "a;b", "a\tb", "up\ndown", " lead", "Zoë 😀", "#1", `back\slash`, "plain",
}

func pickRandom[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// checkInvariants asserts that reading file in batches of batchBytes bytes gives the same result as reading it at once.
func checkInvariants(t *testing.T, r fileReader, file string, batchBytes int) fileResult {
	t.Helper()
	unbatched := r.readFile(t, file)
	if batched := r.withBatchSize(batchBytes).readFile(t, file); unbatched.errorText == "" {
		assertEqual(t, fmt.Sprint("in batches of ", batchBytes), batched, unbatched)
	} else if batched.errorText == "" {
		t.Errorf("got no error in batches of %d bytes, expected one like %q", batchBytes, unbatched.errorText)
	}
	return unbatched
}

func TestRandomFiles(t *testing.T) {
	strict := newFileReader(t, `{"fields": [{"name": "a"}, {"name": "n", "type": "integer"}, {"name": "b"}]}`)
	lenient := newFileReader(t, `{"fields": [{"name": "a"}, {"name": "n"}, {"name": "b"}]}`)
	for seed := range uint64(200) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var file, accepted, invalid strings.Builder
			file.WriteString(pickRandom(random, "", "Title\n", "# note\n\n"))
			writer := csv.NewWriter(&file)
			writer.Comma, writer.UseCRLF = pickRandom(random, ',', ';', '\t'), pickRandom(random, true, false)
			assertEqual(t, "error", writer.Write([]string{"A", "N", "B"}), nil)
			count := random.IntN(40)
			for i := range count {
				a, b := pickRandom(random, edgeCaseValues...)+pickRandom(random, edgeCaseValues...), pickRandom(random, edgeCaseValues...)
				destination, n, encodedN := &accepted, fmt.Sprint(i), fmt.Sprint(i)
				if random.IntN(3) == 0 {
					destination, n, encodedN = &invalid, "=x", `"=x"`
				}
				assertEqual(t, "error", writer.Write([]string{a, n, b}), nil)
				quotedA, _ := json.Marshal(a)
				quotedB, _ := json.Marshal(b)
				destination.WriteString(strings.ReplaceAll(fmt.Sprintf(`{"a":%s,"n":%s,"b":%s}`+"\n", quotedA, encodedN, quotedB), `\t`, `\u0009`))
			}
			writer.Flush()
			encoded := pickRandom(random, file.String(), byteOrderMark+file.String(), encodeUTF16(unicode.LittleEndian, unicode.UseBOM, file.String()))

			actual := checkInvariants(t, strict, encoded, 1+random.IntN(300))
			assertEqual(t, "records", actual.records, count)
			assertEqual(t, "accepted records", actual.accepted, accepted.String())
			if actual.rejected > 0 {
				resent := checkInvariants(t, strict, actual.results, 1+random.IntN(300))
				assertEqual(t, "resent", resent, fileResult{results: actual.results, records: actual.rejected, rejected: actual.rejected})
				assertEqual(t, "the values resent", lenient.readFile(t, actual.results).accepted, invalid.String())
			}
		})
	}
}

func FuzzFile(f *testing.F) {
	for _, file := range []string{
		orderHeader + orderRows, orderHeader + "a,\"x\n,1\r\n\"b\"c,=1,1.234,1/2/3,z\n", "sep=;\n#\nsku;qty\n\" \";x", "007Zoë   01x345rent\n008", bankFile, "José Lim 001250000042José Lim 001250000042",
		encodeUTF16(unicode.BigEndian, unicode.UseBOM, orderHeader+orderRows+",1"), "sku,qty,_line,_errors\n'007,x,9,why\n",
	} {
		f.Add(file, uint8(7))
	}
	fileReaders := []fileReader{newFileReader(f, orderSettings), newFileReader(f, paymentSettings), newFileReader(f, "{}"), newFileReader(f, bankSettings), newFileReader(f, `{"recordLength": 22, "unit": "bytes", `+branchFields+"}")}
	f.Fuzz(func(t *testing.T, file string, batchBytes uint8) {
		for _, r := range fileReaders {
			checkAnyFile(t, r, file, 1+int(batchBytes))
		}
	})
}

func TestRandomMalformedFiles(t *testing.T) {
	r, random := newFileReader(t, orderSettings), rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		parts := []string{orderHeader}
		for range random.IntN(30) {
			parts = append(parts, pickRandom(random, ",", ",", `"`, `"`, "\n", "\r\n", "\r", " ", "'", "1", "x", "é", ";", "\x1a"))
		}
		file := strings.Join(parts, "")
		t.Run("", func(t *testing.T) {
			t.Logf("%q", file)
			checkAnyFile(t, r, file, 1+random.IntN(9))
		})
	}
}

func checkAnyFile(t *testing.T, r fileReader, file string, batchBytes int) {
	t.Helper()
	if actual := checkInvariants(t, r, file, batchBytes); actual.rejected > 0 {
		resent := r.readFile(t, actual.results)
		assertEqual(t, "the results file's failure", resent.errorText, "")
		// In a results file the error may be in _line or _errors, which are rewritten.
		if !containsErrorsColumn(file) {
			assertEqual(t, "accepted without a correction", resent.accepted, "")
		}
	}
}
