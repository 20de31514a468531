package states

import (
	"cmp"
	"strings"
)

func (p *planner) hasLocaleOptions(address Address, want Database) bool {
	provider := strings.ToLower(want.LocaleProvider)
	switch {
	case p.server.Version < pg15 && (provider == "icu" || want.ICULocale != ""):
		p.problem(address, "an ICU locale needs PostgreSQL 15")
	case p.server.Version < pg17 && provider == "builtin":
		p.problem(address, "locale_provider: builtin needs PostgreSQL 17")
	default:
		return true
	}
	return false
}

// creationOptions gives the rest of CREATE DATABASE.
func (p *planner) creationOptions(want Database) (sql string) {
	collate, ctype, locale, provider := want.LCCollate, want.LCCtype, want.Locale, strings.ToLower(want.LocaleProvider)
	if p.server.Version < pg15 { // It has one provider, and refuses LOCALE beside either of its parts.
		collate, ctype, locale, provider = cmp.Or(collate, locale), cmp.Or(ctype, locale), "", ""
	}
	for _, option := range [][2]string{
		{"ENCODING", want.Encoding}, {"LOCALE", locale}, {"LC_COLLATE", collate}, {"LC_CTYPE", ctype},
		{"LOCALE_PROVIDER", provider}, {"ICU_LOCALE", want.ICULocale}, {"TABLESPACE", want.Tablespace},
	} {
		if option[1] != "" {
			sql += " " + option[0] + " " + literal(option[1])
		}
	}
	return sql
}

// compareLocales reports what differs, because none of it can be altered.
func (p *planner) compareLocales(address Address, want Database, have databaseRow) {
	compare := func(key, have, want string) {
		if want != "" && plainLocale(want) != plainLocale(have) {
			p.problem(address, "its %s is %q and the pillar says %q; PostgreSQL sets that only when it creates a database", key, have, want)
		}
	}
	compare("encoding", have.Encoding, cmp.Or(p.server.Encodings[want.Encoding], want.Encoding))
	compare("lc_collate", have.Collate, cmp.Or(want.LCCollate, want.Locale))
	compare("lc_ctype", have.Ctype, cmp.Or(want.LCCtype, want.Locale))
	compare("locale_provider", have.LocaleProvider, want.LocaleProvider)
	compare("icu_locale", have.ProviderLocale, want.ICULocale)
}

// plainLocale makes the spellings of one locale equal, such as en_US.UTF-8 and en_US.utf8.
func plainLocale(name string) string {
	if name = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)); name == "posix" {
		return "c"
	}
	return name
}
