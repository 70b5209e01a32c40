package words

import (
	"slices"
	"strings"
)

// Numbered writes a noun with its numbers: "rank 3", "GPUs 0,2-5".
func Numbered(noun string, numbers []int) string {
	if len(numbers) == 0 {
		return noun
	}
	if slices.Min(numbers) != slices.Max(numbers) {
		noun += "s"
	}
	return noun + " " + Ranges(numbers)
}

// List joins phrases as a sentence does: a, b and c.
func List(phrases []string) string {
	last := len(phrases) - 1
	if last < 1 {
		return strings.Join(phrases, "")
	}
	return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
}

// Capital is for our own words, which begin with an ASCII letter.
func Capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// Sentence makes one of a clause, if there is any.
func Sentence(clause string) string {
	if clause == "" {
		return ""
	}
	return Capital(clause) + "."
}

// Sentences joins those that are not empty.
func Sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}
