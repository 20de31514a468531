package master

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"gopkg.in/yaml.v3"
)

// checkBlank allows a configuration to be written over none, or over a package's, which holds only comments.
func checkBlank(file string) error {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var document yaml.Node
	if yaml.Unmarshal(text, &document) != nil || len(document.Content) > 0 {
		return fmt.Errorf("%s has settings, and is never replaced; move it away, or choose another file", file)
	}
	// A folder that is missing or closed must show before the keys are made.
	probe, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return probe.Close()
}

// handOver gives what root has written in dir to dir's owner, who will run the master.
func handOver(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if os.Geteuid() != 0 || owner.Uid == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range []string{keysDir, adminDir, ServersDir, ConfigFile, OperatorFile} {
		err := fs.WalkDir(root.FS(), name, func(name string, _ fs.DirEntry, err error) error {
			return errors.Join(err, root.Lchown(name, int(owner.Uid), int(owner.Gid)))
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
