package words

import (
	"strings"
	"unicode"
)

// Program names what a process runs, with none of the rest of its command line, which may have
// secrets. For an interpreter that is the script or module, but never code given on the command line.
// The kernel's short name for the process, if known, finds the end of a path that has spaces.
//
// A process may have put any title in the place of its command line, so only what looks like a
// file's name is taken.
func Program(line, shortName string) string {
	folder, _, found := strings.Cut(line+" ", "/"+shortName+" ")
	hasArguments := strings.Contains(folder, " -") || strings.Contains(folder, " /")
	if found && shortName != "" && isPath(line) && !hasArguments {
		line = line[len(folder):]
	}
	path, rest := cutExecutable(line)
	if name := leadingName(path); !isPath(path) && name != path {
		return firstPart(name) // it is a title, such as "worker(url=a/b)" or "python3: a.py"
	}
	c := newCommand(path, strings.Fields(rest))
	if c.isModule || c.isInstalled || strings.Contains(c.script, ".") {
		return leadingName(c.script)
	}
	// The kernel names a process after its file, which tells build/train from a title that has a slash.
	isFile := shortName != "" && strings.HasPrefix(c.executable, shortName)
	if !isPath(path) && !isFile {
		return firstPart(path)
	}
	return leadingName(c.executable)
}

func firstPart(title string) string {
	part, _, _ := strings.Cut(title, "/")
	return part
}

func isPath(word string) bool {
	return strings.HasPrefix(word, "/") || strings.HasPrefix(word, ".") || strings.Index(word, `:\`) == 1
}

// leadingName cuts a title such as "ray::Worker(token=1)" at its first mark that no name has.
func leadingName(title string) string {
	end := strings.IndexFunc(title, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-+/", r)
	})
	if end < 0 {
		return title
	}
	return title[:end]
}

// ProgramOf is [Program] for a command that we start, whose words are known and name real files.
func ProgramOf(argv []string) string {
	if baseName(argv[0]) == "env" {
		if command := afterEnv(argv[1:]); len(command) > 0 {
			return ProgramOf(command)
		}
	}
	return newCommand(argv[0], argv[1:]).program()
}

// afterEnv returns the command among the arguments of env(1), or none after an option that is not known here.
func afterEnv(arguments []string) []string {
	for i := 0; i < len(arguments); i++ {
		switch word := arguments[i]; {
		case word == "-u" || word == "--unset" || word == "-C" || word == "--chdir":
			i++ // the value is the next word
		case word == "-i" || word == "-" || word == "--" || strings.Contains(word, "=") && !strings.HasPrefix(word, "-"):
		case strings.HasPrefix(word, "-"):
			return nil
		default:
			return arguments[i:]
		}
	}
	return nil
}
