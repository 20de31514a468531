package states

import (
	"cmp"
	"slices"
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

// usesSystemLocale tells whether locale also stands for lc_collate and lc_ctype. The
// operating system does not know the names that are only ICU's or the builtin provider's.
func (d Database) usesSystemLocale() bool {
	provider := strings.ToLower(d.LocaleProvider)
	own := provider == "builtin" || provider == "icu" && d.ICULocale == ""
	return !own || plainLocale(d.Locale) == "c" || strings.Contains(d.Locale, ".")
}

// creationOptions gives the rest of CREATE DATABASE.
func (p *planner) creationOptions(want Database) (sql string) {
	collate, ctype, locale, provider := want.LCCollate, want.LCCtype, want.Locale, strings.ToLower(want.LocaleProvider)
	icu, builtin := want.ICULocale, ""
	if !want.usesSystemLocale() {
		if locale = ""; provider == "icu" {
			icu = want.Locale
		} else {
			builtin = want.Locale
		}
	}
	if p.server.Version < pg15 { // It has one provider, and refuses LOCALE beside either of its parts.
		collate, ctype, locale, provider = cmp.Or(collate, locale), cmp.Or(ctype, locale), "", ""
	}
	for _, option := range [][2]string{
		{"ENCODING", want.Encoding}, {"LOCALE", locale}, {"LC_COLLATE", collate}, {"LC_CTYPE", ctype},
		{"LOCALE_PROVIDER", provider}, {"ICU_LOCALE", icu}, {"BUILTIN_LOCALE", builtin}, {"TABLESPACE", want.Tablespace},
	} {
		if option[1] != "" {
			sql += " " + option[0] + " " + literal(option[1])
		}
	}
	return sql
}

// compareLocales reports what differs, because none of it can be altered.
func (p *planner) compareLocales(address Address, want Database, have databaseRow) {
	compare := func(key, have, want string, plain func(string) string) {
		if want != "" && plain(want) != plain(have) {
			p.problem(address, "its %s is %q and the pillar says %q; PostgreSQL sets that only when it creates a database", key, have, want)
		}
	}
	system := want.Locale
	if !want.usesSystemLocale() {
		system = ""
		compare("locale", have.ProviderLocale, want.Locale, plainICULocale)
	}
	compare("encoding", have.Encoding, cmp.Or(p.server.Encodings[want.Encoding], want.Encoding), plainLocale)
	compare("lc_collate", have.Collate, cmp.Or(want.LCCollate, system), plainLocale)
	compare("lc_ctype", have.Ctype, cmp.Or(want.LCCtype, system), plainLocale)
	compare("locale_provider", have.LocaleProvider, want.LocaleProvider, plainLocale)
	compare("icu_locale", have.ProviderLocale, want.ICULocale, plainICULocale)
}

// plainLocale makes the spellings of one locale equal, such as en_US.UTF-8 and en_US.utf8.
func plainLocale(name string) string {
	if name = strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name)); name == "posix" {
		return "c"
	}
	return name
}

// plainICULocale does the same for ICU's two notations, such as de_DE@collation=phonebook
// and de-DE-u-co-phonebk. From PostgreSQL 16 the second is stored, whichever was typed.
func plainICULocale(name string) string {
	name, keywords, _ := strings.Cut(strings.ToLower(name), "@")
	name, _, _ = strings.Cut(name, ".") // A character set means nothing to ICU.
	name, extension, _ := strings.Cut(strings.ReplaceAll(name, "_", "-"), "-u-")
	if name == "" || name == "root" {
		name = "und"
	}
	if base, posix := strings.CutSuffix(name, "-posix"); posix {
		name, keywords = base, keywords+";va=posix"
	}
	words := strings.FieldsFunc(extension+";"+keywords, func(r rune) bool { return strings.ContainsRune("-;= ", r) })
	var options []string
	for _, word := range words {
		// A key has two letters, and a key alone is true.
		switch word = cmp.Or(icuWords()[word], word); {
		case len(word) == 2 || len(options) == 0:
			options = append(options, word)
		case word != "true":
			options[len(options)-1] += word
		}
	}
	slices.Sort(options)
	return name + " " + strings.Join(options, " ")
}

// icuWords maps the keys and values of ICU's old notation to those of a language tag.
func icuWords() map[string]string {
	return map[string]string{
		"collation": "co", "colalternate": "ka", "colbackwards": "kb", "colcaselevel": "kc", "colcasefirst": "kf",
		"colnormalization": "kk", "colnumeric": "kn", "colreorder": "kr", "colstrength": "ks", "calendar": "ca", "numbers": "nu",
		"phonebook": "phonebk", "traditional": "trad", "dictionary": "dict", "gb2312han": "gb2312", "gregorian": "gregory",
		"primary": "level1", "secondary": "level2", "tertiary": "level3", "quaternary": "level4", "identical": "identic",
		"yes": "true", "no": "false",
	}
}
