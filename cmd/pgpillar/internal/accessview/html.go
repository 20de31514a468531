package accessview

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

// oldPassword is the age from which the summary counts a password.
const oldPassword = 90 * 24 * time.Hour

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

type page struct {
	Target, Time string
	Clusters     []clusterLine
	Incomplete   []string
	// Unread says that no pillar was read for some cluster.
	Unread   bool
	Tiles    []tile
	Sections []*section

	Style  template.CSS
	Script template.JS
	Policy string
}

type clusterLine struct{ Name, Env, Commit, Time, Errors string }

// tile counts the rows that have a tag, and is also a choice of the filter.
type tile struct {
	Tag, Label string
	Warn       bool
	Count      int
}

type section struct {
	ID, Title, Note string
	Kinds           []wire.RowKind
	Headings        []string
	Rows            []pageRow
	cells           func(r wire.ReviewRow, now time.Time) []cell
}

type pageRow struct {
	Cluster, Tags string
	Cells         []cell
}

// cell has More behind a disclosure.
type cell struct {
	Text, More string
	Warn       bool
}

// HTML writes one page that loads nothing, and whose policy lets no script or style run but its own.
func HTML(w io.Writer, target string, reviews []wire.AccessReview) error {
	p := page{Target: target, Tiles: tiles(), Sections: sections(), Style: template.CSS(pageStyle), Script: template.JS(pageScript)}
	p.Policy = fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'; base-uri 'none'; form-action 'none'", digest(pageStyle), digest(pageScript))
	for _, review := range reviews {
		p.Time = max(p.Time, minute(review.Time))
		p.Clusters = append(p.Clusters, clusterLine{review.Cluster, review.Env, review.Commit, minute(review.Time), strings.Join(review.Errors, "; ")})
		if len(review.Errors) > 0 {
			p.Incomplete = append(p.Incomplete, review.Cluster)
		}
		for _, row := range review.Rows {
			p.add(review, row)
		}
	}
	t, err := template.New("").Funcs(template.FuncMap{"clean": screen.Clean, "some": screen.SomeOf}).Parse(pageText)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	return cmp.Or(t.Execute(out, p), out.Flush())
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func (p *page) add(review wire.AccessReview, r wire.ReviewRow) {
	p.Unread = p.Unread || r.Kind == wire.RowRole && r.Origin == nil
	var tags []string
	holds := tagsOf(r, review.Time)
	for i, t := range p.Tiles {
		if holds[t.Tag] {
			tags = append(tags, t.Tag)
			p.Tiles[i].Count++
		}
	}
	for _, s := range p.Sections {
		if slices.Contains(s.Kinds, r.Kind) {
			s.Rows = append(s.Rows, pageRow{review.Cluster, strings.Join(tags, " "), s.cells(r, review.Time)})
		}
	}
}

func tiles() []tile {
	return []tile{
		{Tag: "login", Label: "Logins"},
		{Tag: "superuser", Label: "Logins that can act as a superuser"},
		{Tag: "unmanaged", Label: "Unmanaged roles", Warn: true},
		{Tag: "undeclared", Label: "Rights that are not in the pillar", Warn: true},
		{Tag: "old", Label: "Passwords over 90 days old, or md5", Warn: true},
		{Tag: "unknown", Label: "Passwords of unknown age"},
		{Tag: "exception", Label: "Open exceptions", Warn: true},
		{Tag: "timed", Label: "Leases and rights that expire"},
		{Tag: "lock", Label: "Locked users", Warn: true},
	}
}

func tagsOf(r wire.ReviewRow, now time.Time) map[string]bool {
	login := r.Kind == wire.RowRole && slices.Contains(r.Rights, "LOGIN")
	return map[string]bool{
		"login":      login,
		"superuser":  r.Kind == wire.RowAccess && r.Database == "",
		"unmanaged":  r.Kind == wire.RowRole && r.Standing == "unmanaged",
		"undeclared": r.Kind != wire.RowRole && originCell(r).Warn,
		"old":        login && isOld(r, now),
		"unknown":    login && passwordAge(r, now) == "unknown",
		"exception":  r.Kind == wire.RowException,
		"timed":      r.Kind == wire.RowLease || r.Kind == wire.RowExpiry,
		"lock":       r.Kind == wire.RowLock,
	}
}

func isOld(r wire.ReviewRow, now time.Time) bool {
	return r.Password == "md5" || !r.PasswordSet.IsZero() && now.Sub(r.PasswordSet) > oldPassword
}
