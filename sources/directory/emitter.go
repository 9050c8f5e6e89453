package directory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/sluice/sluice/internal/contenttype"
	"github.com/sluice/sluice/runtime"
)

const nameRegister = "file.name"

var (
	errNotRegular = errors.New("it is a symbolic link or a special file: only regular files are read")
	errUnreadable = errors.New("the server's user may not read it: change its permissions, and move it back")
	errMoved      = errors.New("another node has moved the file")
)

// emitter stores a message for each claimed file of one group.
type emitter struct {
	Config
	*spool
	sink                        *runtime.Sink
	groupDirectory, positionKey string
}

func newEmitter(config Config, files *spool, sink *runtime.Sink, group string) *emitter {
	return &emitter{Config: config, spool: files, sink: sink, groupDirectory: path.Join(files.claimedDirectory, group), positionKey: files.key + "-" + group}
}

// listMatchingClaims returns the claims, oldest first, whose files match the pattern.
func (e *emitter) listMatchingClaims() (matching []string, err error) {
	claims, err := e.listNames(e.groupDirectory)
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		name, err := e.findFile(path.Join(e.groupDirectory, claim))
		if err != nil {
			return nil, err
		}
		if name != "" && e.matchesPattern(name) {
			matching = append(matching, claim)
		}
	}
	return matching, nil
}

// emitClaims emits the matching files that any node has claimed, oldest first.
func (e *emitter) emitClaims(ctx context.Context) error {
	claims, err := e.listMatchingClaims()
	if err != nil || len(claims) == 0 {
		return err
	}
	// Otherwise a power failure could undo the claim of a file whose message is stored.
	e.syncDirectories(".", e.groupDirectory)
	cursor, err := e.sink.LoadCursor(ctx, e.positionKey)
	if err != nil {
		return err
	}
	if err := e.markEmitted(cursor); err != nil {
		return err
	}
	for _, claim := range claims {
		if err := e.emitClaim(ctx, cursor, claim); err != nil {
			return err
		}
	}
	if cursor.Position() == "" {
		return nil
	}
	return cursor.Clear(ctx)
}

// markEmitted moves the claim at the cursor's position, if no node has yet. That must precede any change of the position.
func (e *emitter) markEmitted(cursor *runtime.Cursor) error {
	if cursor.Position() == "" {
		return nil
	}
	claim, size := path.Split(cursor.Position())
	claim = path.Join(e.groupDirectory, claim)
	if err := e.Rename(claim, path.Join(e.emittedDirectory, cursor.LastID()+"_"+size)); err != nil {
		// The error depends on whether the destination still exists, so only the claim shows that another node has moved it.
		if _, statErr := e.Lstat(claim); !errors.Is(statErr, fs.ErrNotExist) {
			return err
		}
	}
	e.syncDirectories(e.emittedDirectory)
	return nil
}

// emitClaim emits the file of claim, or moves it to failedDirectory if it can never be a message.
func (e *emitter) emitClaim(ctx context.Context, cursor *runtime.Cursor, claim string) error {
	directory := path.Join(e.groupDirectory, claim)
	name, err := e.findFile(directory)
	if name == "" {
		return err
	}
	if err := e.removeMarker(claim, name, e.Marker); err != nil {
		return err
	}
	switch err := e.emitFile(ctx, cursor, claim, name); {
	case err == nil:
		return e.markEmitted(cursor)
	case errors.Is(err, errNotRegular), errors.Is(err, errUnreadable), errors.Is(err, runtime.ErrTooLarge):
		rejection := fmt.Errorf("the file %q was not emitted: %w", name, err)
		e.sink.ReportRejection(rejection)
		suffix := claim[strings.LastIndex(claim, "_")+1:]
		return e.archiveFile(directory, name, failedDirectory, suffix, map[string]io.Reader{errorSuffix: strings.NewReader(rejection.Error() + "\n")})
	case errors.Is(err, errMoved):
		return nil
	default:
		return err
	}
}

func (e *emitter) emitFile(ctx context.Context, cursor *runtime.Cursor, claim, name string) error {
	filePath := path.Join(e.groupDirectory, claim, name)
	info, err := e.Lstat(filePath)
	if err != nil {
		return classifyOpenError(err)
	}
	if !info.Mode().IsRegular() {
		return errNotRegular
	}
	file, err := e.Open(filePath)
	if err != nil {
		return classifyOpenError(err)
	}
	defer file.Close()
	message := runtime.Message{ContentType: contenttype.FindByExtension(name), Registers: runtime.Registers{nameRegister: strings.ToValidUTF8(name, "\uFFFD")}}
	if message.ContentType == "" && info.Size() <= int64(e.sink.Runtime().Limits().Document) {
		document := make([]byte, info.Size())
		if _, err := io.ReadFull(file, document); err != nil {
			return err
		}
		message.ContentType = contenttype.Detect(name, document)
	}
	item := runtime.SourceItem{Message: message, Position: fmt.Sprintf("%s/%d", claim, info.Size())}
	return cursor.EmitFile(ctx, item, io.NewSectionReader(file, 0, info.Size()))
}

// classifyOpenError separates a file's own errors from those of the store, which may wrap the same system errors.
func classifyOpenError(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errMoved
	case errors.Is(err, fs.ErrPermission):
		return errUnreadable
	}
	return err
}
