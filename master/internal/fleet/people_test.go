package fleet

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAccountStandsForOnePerson(t *testing.T) {
	for people, want := range map[string]string{
		"kim: {github_id: 7}, sam: {github_id: 7}":  `also belongs to "kim"`,
		"kim: {gitlab: Kim}, sam: {gitlab: '@kim'}": `also belongs to "kim"`,
		"kim: {github_id: 7}, sam: {gitlab_id: 7}":  "<nil>",
		"kim: {github: '7'}, sam: {github_id: 7}":   "<nil>",
		"kim: {github_id: kimr}":                    "a whole number",
		"kim: {gitlab_id: 0}":                       "a whole number",
	} {
		if _, err := Parse(FileName, []byte("people: {"+people+"}")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", people, err, want)
		}
	}
}
