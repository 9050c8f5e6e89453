// Package steps is the workflow that Sluice and its peers each make durable.
package steps

// Count is the number of steps in a workflow.
const Count = 10

// Transform is the work of one step.
func Transform(value string) string { return value + "+" }

// RunAll passes value through Count steps. runStep must call Transform and make its result durable.
func RunAll(value string, runStep func(string) (string, error)) (_ string, err error) {
	for i := 0; i < Count && err == nil; i++ {
		value, err = runStep(value)
	}
	return value, err
}
