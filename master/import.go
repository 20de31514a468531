package master

import (
	"errors"
	"fmt"
	"os"

	"github.com/pgpillar/pgpillar/master/internal/adopt"
	"github.com/pgpillar/pgpillar/states"
)

// ImportServer writes a server's description as an SLS.
func ImportServer(description states.Description) ([]byte, error) { return adopt.SLS(description) }

// ImportServerFolder writes it as a folder of SLS files, by path.
func ImportServerFolder(description states.Description) (map[string]string, error) {
	return adopt.Folder(description)
}

// ImportFiles converts the files of another tool, k8s-operator or postgres-formula, to an SLS.
func ImportFiles(tool string, paths []string) ([]byte, error) {
	files := make([]adopt.File, len(paths))
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[i] = adopt.File{Name: path, Data: data}
	}
	switch tool {
	case "k8s-operator":
		return adopt.FromOperator(files)
	case "postgres-formula":
		if len(files) != 1 {
			return nil, errors.New("postgres-formula is converted one pillar file at a time")
		}
		return adopt.FromFormula(files[0])
	}
	return nil, fmt.Errorf("there is no converter for %q; choose k8s-operator or postgres-formula", tool)
}
