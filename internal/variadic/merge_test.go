package variadic

import (
	"reflect"
	"testing"
	"time"
)

type Common struct {
	Key      string
	Priority *int
}

type options struct {
	Common
	IsSync bool
	Since  time.Time
	Pass   []string
}

func TestMerge(t *testing.T) {
	first := options{Key: "a", Priority: new(7), IsSync: true, Since: time.Unix(1, 5), Pass: append(make([]string, 0, 2), "order")}
	second := options{Priority: new(0), Since: time.Unix(2, 0), Pass: []string{"card"}}
	for name, test := range map[string]struct {
		input    []options
		expected options
	}{
		"none":       {},
		"one":        {[]options{first}, first},
		"later zero": {[]options{first, {}}, first},
		"two":        {[]options{first, second}, options{Key: "a", Priority: new(0), IsSync: true, Since: second.Since, Pass: []string{"order", "card"}}},
	} {
		if actual := Merge(test.input); !reflect.DeepEqual(actual, test.expected) {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
	if spare := first.Pass[:2][1]; spare != "" {
		t.Errorf("got %q in the spare capacity of an argument's slice, expected it to be unmodified", spare)
	}
}

func TestMergeOfOneStructDoesNotAllocate(t *testing.T) {
	if count := testing.AllocsPerRun(10, func() { Merge([]options{{Key: "a"}}) }); count != 0 {
		t.Errorf("got %v allocations, expected 0", count)
	}
}
