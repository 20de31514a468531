package pillar

import (
	"strings"
	"unicode/utf8"

	"github.com/pgpillar/pgpillar/pkg/textfile"
)

// DecodeText returns the text of one of the pillar's files, with Unix line ends.
func DecodeText(file string, data []byte) (string, error) {
	return decodeText(file, data, pillarLimits())
}

func decodeText(file string, data []byte, within limits) (string, error) {
	if len(data) > within.fileBytes {
		return "", Position{file, 1}.Errorf("the file is larger than the limit of %d MiB%s", within.fileBytes>>20, within.textAdvice)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(textfile.Decode(data)), "\r\n", "\n"), "\r", "\n")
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
