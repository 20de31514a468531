package states

import (
	"embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

//go:embed sql
var queries embed.FS

var aclCall = regexp.MustCompile(`\bACL\((.*)\) AS acl`)

func queryText(name string) string {
	text, err := queries.ReadFile("sql/" + name + ".sql")
	if err != nil {
		panic(err) // The names are constants.
	}
	return string(text)
}

// queue adds a query to the batch, and has its rows decoded into rows by column
// name. JSON carries them because they nest.
func queue[T any](batch *pgx.Batch, rows *[]T, name string, args ...any) {
	explode := strings.Replace(queryText("acl"), "aclexplode(ACL)", "aclexplode(${1})", 1)
	text := aclCall.ReplaceAllString(queryText(name), explode+" AS acl")
	batch.Queue("SELECT coalesce(json_agg(r), '[]')::text FROM (\n"+text+") r", args...).QueryRow(func(row pgx.Row) error {
		var answer []byte
		if err := row.Scan(&answer); err != nil {
			return fmt.Errorf("reading %s: %w", name, err)
		}
		return json.Unmarshal(answer, rows)
	})
}

func index[T any](rows []T, name func(T) string) map[string]T {
	byName := make(map[string]T, len(rows))
	for _, row := range rows {
		byName[name(row)] = row
	}
	return byName
}
