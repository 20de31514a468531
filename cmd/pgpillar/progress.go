package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/protocol"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// showProgress shows on a terminal that the command is still running. Nothing else may be printed until stop.
func showProgress(cmd *cobra.Command) (stop func()) {
	return screen.Progress(cmd.Context(), os.Stderr, cmd.CommandPath(), nil)
}

// askWithProgress also shows how many clusters are done, where the master counts them.
func askWithProgress[Request, Response any](cmd *cobra.Command, conn *wire.Conn, verb wire.Verb[Request, Response], request Request) (Response, error) {
	var detail func(context.Context) string
	if aimed, ok := any(request).(interface{ Selected() protocol.Selection }); ok {
		detail = func(ctx context.Context) string {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if tally, _ := protocol.Progress.Ask(ctx, conn, aimed.Selected()); tally.Total > 1 { // The request itself will say what is wrong.
				return fmt.Sprintf(": %d of %d clusters done", tally.Done, tally.Total)
			}
			return ""
		}
	}
	defer screen.Progress(cmd.Context(), os.Stderr, cmd.CommandPath(), detail)()
	return verb.Ask(cmd.Context(), conn, request)
}
