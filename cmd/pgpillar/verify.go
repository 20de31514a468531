package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgpillar/pgpillar/master"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that no event is missing, altered or out of order; exit with 1 if one is",
		Long: `Check that no event is missing, altered or out of order; exit with 1 if one is.

What a failover, a restore or the retention explains is listed too, and is no damage.`,
		Example: "  pgpillar audit verify\n  pgpillar audit verify --file exported-from-the-siem.jsonl",
		Args:    arguments(0, 0),
	}
	file := cmd.Flags().String("file", "", "check the copy in `FILE`, one event a line, with no master")
	format := formatFlag(cmd, formatText, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		verification, err := verify(cmd, *file)
		if err != nil {
			return err
		}
		if format.name == formatJSON {
			err = printJSON(struct {
				FormatVersion int `json:"format_version"`
				wire.Verification
			}{formatVersion, verification})
		} else {
			err = printVerification(verification)
		}
		if err == nil && verification.Damaged > 0 {
			return exitFailed
		}
		return err
	}
	return cmd
}

func verify(cmd *cobra.Command, file string) (wire.Verification, error) {
	if !cmd.Flags().Changed("file") {
		return ask(cmd, wire.Verify, struct{}{})
	}
	in, err := os.Open(file)
	if err != nil {
		return wire.Verification{}, err
	}
	defer in.Close()
	verification, err := master.VerifyExport(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	if err == nil && verification.Events == 0 {
		err = fmt.Errorf("%s holds no event", file)
	}
	return verification, err
}

func printVerification(v wire.Verification) error {
	if len(v.Findings) > 0 {
		table := newTable("FINDING", "AT", "SOURCE", "CHAIN", "DETAIL")
		for _, f := range v.Findings {
			var position string
			if f.Position > 0 {
				position = fmt.Sprint(f.Position)
			}
			row(table, string(f.Kind), position, f.Source, f.Chain, f.Message)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		fmt.Println()
	}
	verdict := "The trail is intact"
	if v.Damaged > 0 {
		verdict = fmt.Sprintf("The trail is DAMAGED in %d of its places", v.Damaged)
	}
	fmt.Printf("%s: %d events in %d chains.\n", verdict, v.Events, v.Chains)
	if v.Unchained > 0 {
		fmt.Printf("%d of the events carry no number, so their order and completeness could not be checked.\n", v.Unchained)
	}
	return nil
}
