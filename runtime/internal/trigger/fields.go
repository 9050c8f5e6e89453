package trigger

import (
	"fmt"
	"slices"
	"strings"
)

// cronFields describes the fields of a six-field expression, in order.
var cronFields = []struct{ name, values string }{
	{"second", "0 to 59"},
	{"minute", "0 to 59"},
	{"hour", "0 to 23"},
	{"day", "1 to 31, L (last), L-2, 15W (nearest weekday) or LW"},
	{"month", "1 to 12, or JAN to DEC"},
	{"weekday", "0 to 7 (both Sunday), SUN to SAT, FRI#2 (second) or FRI#L (last)"},
}

// explainSyntax returns the reason why the parser rejected expression, naming the first field that is invalid on its own.
func explainSyntax(expression string) string {
	fields := strings.Fields(expression)
	if strings.HasPrefix(expression, "@") {
		return `use @yearly, @monthly, @weekly, @daily, @hourly, or @every with a duration of at least 1s, as in "@every 90s"`
	}
	if len(fields) == len(cronFields)-1 {
		fields = slices.Insert(fields, 0, "0")
	}
	if len(fields) == len(cronFields) {
		for index, field := range fields {
			probe := slices.Repeat([]string{"*"}, len(cronFields))
			probe[index] = field
			if _, err := parser.Parse(strings.Join(probe, " ")); err != nil {
				return fmt.Sprintf("the %s field %.40q is invalid: use *, a list, a range or a step of %s", cronFields[index].name, field, cronFields[index].values)
			}
		}
	}
	return `write minute, hour, day, month and weekday, as in "30 6 * * mon-fri"`
}
