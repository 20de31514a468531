package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/accessview"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const (
	formatCSV  = "csv"
	formatHTML = "html"
)

func accessReportCommand() *cobra.Command {
	var (
		flags reviewFlags
		dir   string
	)
	cmd := &cobra.Command{
		Use:   "report TARGET",
		Short: "Write the periodic access review as CSV and as one HTML page",
		Example: `  pgpillar access report 'G@env:prod' --out review-q3
  pgpillar access report billing-prod --format html > billing.html
  pgpillar access report dev --pillar . --dsn "host=/run/postgresql user=postgres"`,
		Args: arguments(1, 1),
	}
	flags.add(cmd)
	target := targetFlags(cmd)
	format := formatFlag(cmd, formatCSV, formatHTML, formatJSON)
	cmd.Flags().StringVar(&dir, "out", "", "write access-review.csv and access-review.html to `DIR`, from one reading")
	cmd.MarkFlagsMutuallyExclusive("format", "out")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		reviews, err := flags.review(cmd, target(args[0]))
		switch {
		case err != nil:
			return err
		case dir != "":
			err = saveReviews(dir, target(args[0]), reviews)
		case format.name == formatCSV:
			err = accessview.CSV(os.Stdout, reviews)
		case format.name == formatHTML:
			err = accessview.HTML(os.Stdout, target(args[0]), reviews)
		default:
			err = printReviews(reviews)
		}
		outcomes := make([]wire.Outcome, len(reviews))
		for i, review := range reviews {
			outcomes[i] = wire.Outcome{Cluster: review.Cluster, Errors: review.Errors}
		}
		diagnoseAll(outcomes)
		return cmp.Or(err, verdict(outcomes))
	}
	return cmd
}

func (f *reviewFlags) review(cmd *cobra.Command, target string) (reviews []wire.AccessReview, err error) {
	read, err := f.reader(cmd)
	if err != nil {
		return nil, err
	}
	defer working(cmd)()
	if read != nil {
		review, err := f.direct.ReviewAccess(cmd.Context(), read, target)
		return []wire.AccessReview{review}, err
	}
	conn, err := dial(cmd)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for request := (wire.ReviewRequest{Selection: wire.Selection{Target: target}}); ; request.After = reviews[len(reviews)-1].Cluster {
		page, err := wire.ReviewAccess.Ask(cmd.Context(), conn, request)
		if len(page) == 0 || err != nil {
			return reviews, err
		}
		reviews = append(reviews, page...)
	}
}

// reviewLine is one line of `access report` in JSON.
type reviewLine struct {
	FormatVersion int `json:"format_version"`
	wire.AccessReview
}

func printReviews(reviews []wire.AccessReview) error {
	lines := make([]reviewLine, len(reviews))
	for i, review := range reviews {
		lines[i] = reviewLine{formatVersion, review}
	}
	return printJSONLines(lines)
}

// saveReviews keeps the files from other users, since they map who can do what.
func saveReviews(dir, target string, reviews []wire.AccessReview) error {
	var table, page bytes.Buffer
	base := filepath.Join(dir, "access-review.")
	err := cmp.Or(accessview.CSV(&table, reviews), accessview.HTML(&page, target, reviews), os.MkdirAll(dir, 0o700))
	if err == nil {
		err = cmp.Or(os.WriteFile(base+formatCSV, table.Bytes(), 0o600), os.WriteFile(base+formatHTML, page.Bytes(), 0o600))
	}
	if err == nil {
		fmt.Printf("Wrote %s and %s for %s.\n", base+formatCSV, base+formatHTML, screen.Count(len(reviews), "cluster"))
	}
	return err
}
