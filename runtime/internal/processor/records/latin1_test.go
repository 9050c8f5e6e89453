package records

import "testing"

func TestLatin1LabelReadsWindows1252(t *testing.T) {
	latin1, err := lookupEncoding("ISO-8859-1")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := latin1.NewDecoder().String("caf\xe9 \x805"); got != "café €5" || err != nil {
		t.Errorf("got %q and %v, expected %q", got, err, "café €5")
	}
}
