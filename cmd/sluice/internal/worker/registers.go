package worker

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime"
)

const (
	maxReturnFile = 16 * runtime.MiB
	// maxVariableBytes is below the size limit of an environment variable on every supported system.
	maxVariableBytes = 30 << 10
)

// buildEnvironment returns the command's environment. It removes inherited SLUICE_* variables, which may contain the token and the
// store's password.
func buildEnvironment(inherited []string, message runtime.Message, registersFile, returnFile string) []string {
	env := slices.DeleteFunc(inherited, func(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "SLUICE_") })
	env = append(env, "SLUICE_REGISTERS="+registersFile, "SLUICE_RETURN="+returnFile, "SLUICE_CONTENT_TYPE="+message.ContentType)
	return append(env, buildRegisterVariables(message.Registers)...)
}

// buildRegisterVariables returns a SLUICE_REGISTER_* entry for each register. It omits registers whose variable names collide, and
// values that exceed maxVariableBytes or contain NUL.
func buildRegisterVariables(registers runtime.Registers) (env []string) {
	values := map[string][]string{}
	for register, value := range registers {
		// A sender's sys_id must not shadow or impersonate the host's sys.id.
		if name := formatVariableName(register); !strings.HasPrefix(name, "SYS_") || abi.Namespace(register) == abi.NamespaceSystem {
			values[name] = append(values[name], value)
		}
	}
	for name, candidates := range values {
		if value := candidates[0]; len(candidates) == 1 && len(value) <= maxVariableBytes && !strings.Contains(value, "\x00") {
			env = append(env, "SLUICE_REGISTER_"+name+"="+value)
		}
	}
	return env
}

// formatVariableName converts register to upper case, and replaces everything but ASCII letters and digits with _.
func formatVariableName(register string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToUpper(r)
		}
		return '_'
	}, register)
}

func writeRegisters(path string, registers runtime.Registers) error {
	object, _ := jsoncodec.Marshal(registers) // strings always encode
	return os.WriteFile(path, object, 0o600)
}

// readReturnFile parses the name=value lines at path as return.* registers. A missing file yields no registers.
func readReturnFile(path string) (runtime.Registers, error) {
	returned := runtime.Registers{}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return returned, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxReturnFile)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > int(maxReturnFile) {
		return nil, fmt.Errorf("the file SLUICE_RETURN is larger than %s: return less", maxReturnFile)
	}
	const prefix = abi.NamespaceReturn + "."
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if line = strings.TrimRight(line, "\r\n"); line == "" {
			continue
		}
		name, value, found := strings.Cut(line, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("the file SLUICE_RETURN has the line %.64q: write name=value", line)
		}
		name = prefix + strings.TrimPrefix(name, prefix)
		if err := abi.CheckRegister(name, value); err != nil {
			return nil, fmt.Errorf("the file SLUICE_RETURN: %w", err)
		}
		returned[name] = value
	}
	return returned, nil
}
