package program

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// FormatVersion marks JSON output. It changes only if a key changes its meaning.
const FormatVersion = 1

// JSONFlag adds --format, which takes text or json.
func JSONFlag(cmd *cobra.Command) (asJSON *bool) {
	format, asJSON := cmd.Flags().String("format", "text", "how to print the result: `text|json`"), new(bool)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		*asJSON = strings.EqualFold(*format, "json")
		if !*asJSON && !strings.EqualFold(*format, "text") {
			return errors.New("--format: choose text or json")
		}
		return nil
	}
	return asJSON
}

// PrintJSON prints one line of JSON for each value.
func PrintJSON[T any](values ...T) error {
	for _, value := range values {
		if err := encode(os.Stdout, value); err != nil {
			return err
		}
	}
	return nil
}

// PrintVersioned is PrintJSON with format_version as the first key. Each value must be an object with at least one key.
func PrintVersioned[T any](values ...T) error {
	for _, value := range values {
		var line bytes.Buffer
		if err := encode(&line, value); err != nil {
			return err
		}
		if _, err := fmt.Printf(`{"format_version":%d,%s`, FormatVersion, line.Bytes()[len("{"):]); err != nil {
			return err
		}
	}
	return nil
}

func encode(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
