package directory

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	stateDirectory  = ".sluice"
	doneDirectory   = "done"
	failedDirectory = "failed"
	// keyFile, in stateDirectory, holds the prefix of the keys of the directory's positions.
	keyFile = "key"

	// The process's umask restricts these.
	directoryMode = 0o777
	fileMode      = 0o666
)

// spool is the watched directory. No symbolic link in it can lead an operation outside it.
type spool struct {
	*os.Root
	// key is random, so it identifies the directory at whichever path a node has mounted it.
	key string
	// These belong to one tenant, since positions and messages do. claimedDirectory has a subdirectory for each claim group.
	claimedDirectory, emittedDirectory string
}

func openSpool(directory, tenant string) (*spool, error) {
	if err := os.Mkdir(directory, directoryMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	root, err := os.OpenRoot(directory)
	if err != nil {
		return nil, err
	}
	s := &spool{Root: root, claimedDirectory: path.Join(stateDirectory, "claimed", tenant), emittedDirectory: path.Join(stateDirectory, "emitted", tenant)}
	if err := s.initialize(); err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return s, nil
}

// initialize creates the subdirectories that are missing, and sets key.
func (s *spool) initialize() error {
	key, err := s.ReadFile(path.Join(stateDirectory, keyFile))
	if errors.Is(err, fs.ErrNotExist) {
		createErr := s.createStateDirectory()
		// Another node may have won the race to create it.
		if key, err = s.ReadFile(path.Join(stateDirectory, keyFile)); err != nil {
			return cmp.Or(createErr, err)
		}
	}
	s.key = string(key)
	for _, directory := range []string{s.claimedDirectory, s.emittedDirectory, doneDirectory, failedDirectory} {
		err = cmp.Or(err, s.MkdirAll(directory, directoryMode))
	}
	return err
}

// createStateDirectory publishes stateDirectory with its key in one rename, which fails if it exists.
func (s *spool) createStateDirectory() error {
	key := "directory-" + generateSuffix()
	temporary := stateDirectory + "-" + key
	if err := s.Mkdir(temporary, directoryMode); err != nil {
		return err
	}
	defer func() { _ = s.RemoveAll(temporary) }() // It is hidden, and gone after a successful rename.
	if err := s.writeSynced(path.Join(temporary, keyFile), strings.NewReader(key)); err != nil {
		return err
	}
	return s.Rename(temporary, stateDirectory)
}

func generateSuffix() string { return strings.ToLower(rand.Text()) }

// checkIdentity returns an error if the directory has been moved or replaced since it was opened.
func (s *spool) checkIdentity() error {
	opened, err := s.Stat(".")
	if err != nil {
		return err
	}
	current, err := os.Stat(s.Name())
	if err == nil && !os.SameFile(opened, current) {
		err = errors.New("the directory was replaced")
	}
	return err
}

// listNames returns the sorted names in directory, without hidden ones, which NFS and file managers create anywhere.
func (s *spool) listNames(directory string) ([]string, error) {
	file, err := s.Open(directory)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(0)
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' })
	slices.Sort(names)
	return names, err
}

// findFile returns the name of the file in the directory of a claim or a message, or "" if another node has moved it.
// It removes an empty directory, which a crash can leave. A claim that is about to use that directory then fails, and is repeated.
func (s *spool) findFile(directory string) (string, error) {
	names, err := s.listNames(directory)
	if len(names) > 0 {
		return names[0], nil
	}
	_ = s.Remove(directory) // It fails if the directory is gone, or is no longer empty.
	return "", ignoreNotExist(err)
}

// writeSynced writes content to the named file. It truncates last, so two nodes that write the same content never expose less.
func (s *spool) writeSynced(name string, content io.Reader) error {
	file, err := s.OpenFile(name, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, content)
	if err == nil {
		err = errors.Join(file.Truncate(size), file.Sync())
	}
	return errors.Join(err, file.Close())
}

// syncDirectories makes the renames in directories survive a power failure.
func (s *spool) syncDirectories(directories ...string) {
	for _, directory := range directories {
		if file, err := s.Open(directory); err == nil {
			_ = errors.Join(file.Sync(), file.Close()) // Windows and some network file systems cannot sync a directory.
		}
	}
}

// ignoreNotExist returns nil for the error of an operation on a file that another node has moved.
func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
