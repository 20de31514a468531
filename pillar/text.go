package pillar

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeText returns a file's text with Unix line ends.
func decodeText(file string, data []byte, within limits) (string, error) {
	if len(data) > within.fileBytes {
		return "", Position{file, 1}.Errorf("the file is larger than the limit of %d MiB%s", within.fileBytes>>20, within.textAdvice)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", Position{File: file}.Errorf("cannot read the file as text: %v", err)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(decoded), "\r\n", "\n"), "\r", "\n")
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		offset := strings.IndexAny(text, "\x00\uFFFD") // U+FFFD also finds invalid bytes.
		return "", Position{file, lineAt(text, offset)}.Errorf("the file is not UTF-8 text; save it as UTF-8")
	}
	return text, nil
}

// lineAt returns the number of the line that holds a byte of text.
func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(max(offset, 0), len(text))], "\n")
}
