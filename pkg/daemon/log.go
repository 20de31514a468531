package daemon

import (
	"fmt"
	"io"
	"log/slog"
)

// LogConfig is the `log` key of a configuration file.
type LogConfig struct {
	Level slog.Level `yaml:"level"`
	// Format is text (the default) or json.
	Format string `yaml:"format"`
}

// Logger returns a logger that writes to out.
func (c LogConfig) Logger(out io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: c.Level}
	switch c.Format {
	case "", "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("log.format is %q; it must be text or json", c.Format)
}
