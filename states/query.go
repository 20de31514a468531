package states

import (
	"context"
	"embed"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Each database is read by a new backend, for which planning a query costs as much
// as running it. So the queries avoid joins, and literals that need a conversion.
//
//go:embed sql
var queries embed.FS

// One snapshot serves all queries up to the commit, so that they agree with each other.
const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

func queryText(name string) string {
	text, err := queries.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err) // The names are constants.
	}
	return string(text)
}

// queue adds a query to the batch, and has its rows appended to rows, by column name.
func queue[T any](batch *pgx.Batch, rows *[]T, name string, args ...any) {
	text := queryText(name)
	if before, rest, found := strings.Cut(text, " ACL("); found {
		list, after, _ := strings.Cut(rest, ") AS acl")
		text = before + strings.Replace(queryText("acl"), "(ACL)", "("+list+")", 1) + " AS acl" + after
	}
	batch.Queue(text, args...).Query(func(answer pgx.Rows) (err error) {
		if *rows, err = pgx.AppendRows(*rows, answer, pgx.RowToStructByNameLax[T]); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		return nil
	})
}

// read runs steps in one transaction. Each is a round trip, and can use the rows of those before it.
func read(ctx context.Context, conn *pgx.Conn, steps ...func(*pgx.Batch)) error {
	for i, fill := range steps {
		batch := &pgx.Batch{}
		if i == 0 {
			batch.Queue(beginReading)
		}
		if fill(batch); i == len(steps)-1 {
			batch.Queue("COMMIT")
		}
		if err := conn.SendBatch(ctx, batch).Close(); err != nil {
			return err
		}
	}
	return nil
}

// An acl is scanned from an array with a row of texts for each entry.
const aclColumns = 4

// SetDimensions implements pgtype.ArraySetter.
func (list *acl) SetDimensions(dimensions []pgtype.ArrayDimension) error {
	if *list = nil; len(dimensions) > 0 {
		*list = make(acl, dimensions[0].Length)
	}
	return nil
}

// ScanIndexType implements pgtype.ArraySetter.
func (*acl) ScanIndexType() any { return aclCell{} }

// ScanIndex implements pgtype.ArraySetter.
func (list *acl) ScanIndex(i int) any { return aclCell{&(*list)[i/aclColumns], i % aclColumns} }

type aclCell struct {
	entry  *aclEntry
	column int
}

// ScanText implements pgtype.TextScanner.
func (c aclCell) ScanText(text pgtype.Text) error {
	switch c.column {
	case 0:
		c.entry.Grantor = text.String
	case 1:
		c.entry.Grantee = text.String
	case 2:
		c.entry.Privilege = Privilege(text.String)
	default:
		c.entry.Grantable = text.String == "true"
	}
	return nil
}

func index[T any](rows []T, name func(T) string) map[string]T {
	byName := make(map[string]T, len(rows))
	for _, row := range rows {
		byName[name(row)] = row
	}
	return byName
}
