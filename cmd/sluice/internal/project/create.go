package project

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/sluice/sluice"
)

const (
	sdkDirectory = "sluice-sdk"
	rustSDK      = "guest-sdk/rust"
	scriptSDK    = "guest-sdk/js"
	// The umask restricts these permissions.
	fileMode      = 0o666
	directoryMode = 0o777
)

// Each template ends in .tmpl, so that build tools do not treat it as source code of this repository. LANGUAGE in a file name
// stands for the language's name.
//
//go:embed all:templates
var templates embed.FS

// namePattern matches the names that are valid for a channel, a Go module and a Cargo package alike.
var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,49}$`)

// fileSet maps each relative path in a project to its content.
type fileSet map[string][]byte

// Create writes a project with its own copy of the SDK into directory, which must be new or contain only hidden files. It never
// overwrites a file.
func Create(directory, languageName string) (Source, error) {
	index := slices.IndexFunc(languages, func(l *language) bool { return l.name == languageName })
	if index < 0 {
		return Source{}, fmt.Errorf("there is no SDK for %.40q: use ts, js, go or rust", languageName)
	}
	directory, err := filepath.Abs(directory)
	if err != nil {
		return Source{}, err
	}
	source := Source{Path: directory, Name: filepath.Base(directory), language: languages[index]}
	if !namePattern.MatchString(source.Name) {
		return Source{}, fmt.Errorf("%.64q cannot name a project: use up to 50 ASCII letters, digits, '_' and '-', starting with a letter", source.Name)
	}
	project := fileSet{}
	err = errors.Join(project.addTemplates("common", source), project.addSDK(source.language.sdkRoot))
	for _, templateSet := range source.language.templateSets {
		err = errors.Join(err, project.addTemplates(templateSet, source))
	}
	if err != nil {
		return Source{}, err
	}
	return source, project.write(directory)
}

func (f fileSet) addTemplates(templateSet string, source Source) error {
	root, language := "templates/"+templateSet, source.language
	values := map[string]any{
		"Name": source.Name, "Language": language.name, "IsScript": source.isScript(), "Output": source.Name + moduleSuffix,
		"SDK": sdkDirectory, "Handler": language.handlerFile, "Sample": language.sampleFile, "Test": language.testCommand,
	}
	if source.isScript() {
		values["Output"] = source.Name + bundleSuffix
	}
	return fs.WalkDir(templates, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		parsed, err := template.ParseFS(templates, name)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		err = parsed.Execute(&text, values)
		name = strings.TrimSuffix(strings.TrimPrefix(name, root+"/"), ".tmpl")
		f[strings.Replace(name, "LANGUAGE", language.name, 1)] = text.Bytes()
		return err
	})
}

func (f fileSet) addSDK(root string) (err error) {
	if f[sdkDirectory+"/LICENSE"], err = sluice.SDK.ReadFile("LICENSE"); err != nil {
		return err
	}
	return fs.WalkDir(sluice.SDK, root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case (name == rustSDK || name == scriptSDK) && name != root:
			return fs.SkipDir
		case err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go"):
			return err
		}
		f[path.Join(sdkDirectory, strings.TrimPrefix(name, root+"/"))], err = sluice.SDK.ReadFile(name)
		return err
	})
}

func (f fileSet) write(directory string) error {
	entries, err := os.ReadDir(directory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if !isHidden(entry.Name()) {
			return fmt.Errorf("%s already holds %s: choose another name, or an empty directory", directory, entry.Name())
		}
		delete(f, entry.Name())
	}
	for name, content := range f {
		if err := createFile(filepath.Join(directory, filepath.FromSlash(name)), content); err != nil {
			return err
		}
	}
	return nil
}

func createFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), directoryMode); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }
