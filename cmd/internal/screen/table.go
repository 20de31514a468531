package screen

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	gap = 2
	// pipeWidth is the width of a table when the output is not a terminal.
	pipeWidth = 100
)

// Column is one fact about each row.
type Column[Row any] struct {
	Heading string
	Cell    func(Row) string
	// Style may be nil.
	Style func(Row) Style
	// Spare columns are hidden if they are empty. They are also hidden, from the right, if the table is too wide.
	Spare bool
}

// Table adds rows to a page, with a dash in each empty cell.
func Table[Row any](p *Page, rows []Row, columns ...Column[Row]) {
	columns = slices.DeleteFunc(columns, func(c Column[Row]) bool {
		return c.Spare && !slices.ContainsFunc(rows, func(row Row) bool { return c.Cell(row) != "" })
	})
	widths, total := make([]int, len(columns)), -gap
	for i, c := range columns {
		widths[i] = len(c.Heading)
		for _, row := range rows {
			widths[i] = max(widths[i], utf8.RuneCountInString(Clean(c.Cell(row))))
		}
		total += widths[i] + gap
	}
	for i := len(columns) - 1; i >= 0 && total > cmp.Or(p.Width, pipeWidth); i-- {
		if columns[i].Spare {
			total -= widths[i] + gap
			columns, widths = slices.Delete(columns, i, i+1), slices.Delete(widths, i, i+1)
		}
	}
	p.row(widths, func(i int) (string, Style) { return columns[i].Heading, Bold })
	for _, row := range rows {
		p.row(widths, func(i int) (text string, style Style) {
			if columns[i].Style != nil {
				style = columns[i].Style(row)
			}
			return Clean(cmp.Or(columns[i].Cell(row), "-")), style
		})
	}
}

// row cuts the last cell short at a terminal's edge.
func (p *Page) row(widths []int, cell func(int) (string, Style)) {
	const leastRoom = 12
	room := p.Width
	for i, width := range widths {
		text, style := cell(i)
		runes, after := []rune(text), "\n"
		if i < len(widths)-1 {
			after, room = strings.Repeat(" ", width-len(runes)+gap), room-width-gap
		} else if room >= leastRoom && len(runes) > room {
			text = string(runes[:room-3]) + "..."
		}
		p.WriteString(p.Paint(style, text) + after)
	}
}

// PrintTable writes rows of plain text, and cuts nothing short.
func PrintTable(w io.Writer, rows [][]string, headings ...string) error {
	columns := make([]Column[[]string], len(headings))
	for i, heading := range headings {
		columns[i] = Column[[]string]{Heading: heading, Cell: func(row []string) string { return row[i] }}
	}
	var p Page
	Table(&p, rows, columns...)
	return p.Flush(w)
}
