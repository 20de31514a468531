package approval

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
)

func TestCheckWarnsOfSeatsThatMayStayEmpty(t *testing.T) {
	const people = "people: {sam: {github: s}, kim: {signing_keys: k.asc}, sol: {}}\n"
	for text, want := range map[string]string{
		"approvers: {sre: sam, idle: nobody}\nenvironments: {dev: {approvals: [sre, champion]}}": "[]",
		"approvers: {sre: smm}\nteams: {shop: {champions: kmi}}":                                 "[]",

		"approvers: {sre: smm}\nenvironments: {dev: {approvals: sre}}":                  `fleet.yaml:2: approver group "sre": "smm" is not under people, so this seat may stay empty; did you mean "sam"?`,
		"teams: {shop: {champions: kimm}}\nenvironments: {dev: {approvals: champion}}":  `team "shop": champions: "kimm" is not under people`,
		"approvers: {sre: sam, platform: sol}\nenvironments: {dev: {approvals: sre}}":   `"sol" has no forge account and no key`,
		"approvers: {sre: sam}\nenvironments: {dev: {approvals: [sre, sre]}}":           `environment "dev": nobody can fill the seat "sre"`,
		"approvers: {sre: sam, sec: sam}\nenvironments: {dev: {approvals: [sre, sec]}}": `nobody can fill the seat "sec"`,
		"approvers: {sre: }\nenvironments: {dev: {approvals: sre}}":                     `nobody can fill the seat "sre"`,
	} {
		f, err := fleet.Parse("fleet.yaml", []byte(people+text))
		if err != nil {
			t.Fatal(err)
		}
		if got := CheckSeats(f); len(got) > 1 || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, got, want)
		}
	}
}
