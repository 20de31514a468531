package access

import "github.com/pgpillar/pgpillar/pkg/wire"

// partSize is about how many bytes of JSON a part has, and the least that a page has unless it is the last.
const partSize = 256 << 10

// Parts cuts the review into pieces that fit a message. The first has the head.
func (r Review) Parts(yield func(wire.ReviewPart) bool) {
	part, size := wire.ReviewPart{Head: &r.ReviewHead}, 0
	for row := range r.Rows {
		if size >= partSize {
			if !yield(part) {
				return
			}
			part, size = wire.ReviewPart{Rows: make([]wire.ReviewRow, 0, len(part.Rows))}, 0
		}
		part.Rows, size = append(part.Rows, row), size+sizeOfRow(row)
	}
	yield(part)
}

func sizeOfPart(part wire.ReviewPart) (size int) {
	if part.Head != nil {
		size = sizeOfFields + sizeOfNames(part.Head.Errors)
	}
	for _, row := range part.Rows {
		size += sizeOfRow(row)
	}
	return size
}

// sizeOfFields stands for the short fields of a head, a row or a step.
const sizeOfFields = 200

func sizeOfRow(row wire.ReviewRow) int {
	size := sizeOfFields + len(row.Role) + len(row.Database) + len(row.Schema) + len(row.Reason) + sizeOfNames(row.Tables)
	for _, step := range row.Steps {
		size += sizeOfFields + len(step.From) + len(step.To) + sizeOfNames(step.Columns)
	}
	return size
}

func sizeOfNames(names []string) (size int) {
	for _, name := range names {
		size += len(name) + len(`"",`)
	}
	return size
}
