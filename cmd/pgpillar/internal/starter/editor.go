package starter

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/pgpillar/pgpillar/master"
)

// schemaFolder is named by the modelines in the starter's files. It is hidden, so it is not part of the pillar.
const schemaFolder = ".schemas"

const settingsFile = ".vscode/settings.json"

// settings make VS Code read SLS files as YAML, and cover new files, which have no modeline.
const settings = `{
  "files.associations": {"*.sls": "yaml"},
  "yaml.schemas": {
    "./.schemas/pillar.json": "*.sls",
    "./.schemas/fleet.json": "/fleet.yaml",
    "./.schemas/policy.json": "/policy/policy.yaml"
  }
}
`

// editorFiles returns, by path, the files that editors need and dir lacks. They are
// optional, so one that exists is kept and does not stop the starter.
func editorFiles(dir string) (map[string][]byte, error) {
	wanted := map[string][]byte{settingsFile: []byte(settings)}
	for _, name := range master.SchemaNames() {
		text, err := master.Schema(name)
		if err != nil {
			return nil, err
		}
		wanted[path.Join(schemaFolder, name+".json")] = text
	}
	missing := map[string][]byte{}
	for name, text := range wanted {
		file := filepath.Join(dir, name)
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			missing[file] = text
		}
	}
	return missing, nil
}

func writeEditorFiles(dir string) error {
	files, err := editorFiles(dir)
	if err != nil {
		return err
	}
	for file, text := range files {
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, text, 0o666); err != nil {
			return err
		}
	}
	return nil
}
