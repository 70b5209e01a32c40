package words

import (
	"slices"
	"strings"
)

// Command shortens a command line for display, so that the script is near its start and survives
// when the end is cut off. It drops the folders of the program and the script, and the options of
// Python and of a launcher. The script's own arguments stay.
func Command(line string) string {
	c := parseCommand(line)
	parts := []string{c.executable}
	switch {
	case c.isSpawnedWorker():
		return c.executable + " (multiprocessing worker)"
	case c.isModule:
		parts = append(parts, "-m", c.script)
	case c.isInstalled:
		parts = []string{c.script}
	case c.script != "":
		parts = append(parts, c.script)
	}
	arguments := c.arguments
	if extension := scriptExtension(c.program()); extension != "" {
		arguments = skipToScript(arguments, extension)
	}
	return strings.Join(append(parts, arguments...), " ")
}

type command struct {
	executable  string // without its folder
	script      string // what an interpreter runs, without its folder
	isModule    bool   // the script was given as -m NAME
	isInstalled bool   // the script is in a bin folder, so people know it by its own name
	arguments   []string
}

func (c command) program() string {
	if c.script != "" {
		return c.script
	}
	return c.executable
}

// isSpawnedWorker reports a child of Python's multiprocessing, which is what holds the card in
// many a job. Its command line is the same boilerplate for all of them.
func (c command) isSpawnedWorker() bool {
	return c.script == "" && slices.Contains(c.arguments, "--multiprocessing-fork")
}

func parseCommand(line string) command {
	path, rest := cutExecutable(line)
	return newCommand(path, strings.Fields(rest))
}

func newCommand(path string, arguments []string) command {
	c := command{executable: baseName(path), arguments: arguments}
	switch interpreterName(c.executable) {
	case "python", "pypy", "ipython":
		c.findPythonScript()
	case "sh", "bash", "dash", "zsh", "node", "julia", "rscript", "perl", "ruby", "lua":
		// Their options are not known here, so whatever follows one may be code or its value.
		if len(c.arguments) > 0 && strings.IndexAny(c.arguments[0], "-+") != 0 {
			c.takeScript(0)
		}
	}
	return c
}

// cutExecutable allows for the quotes that Windows puts around a path with spaces.
func cutExecutable(line string) (path, rest string) {
	line = strings.TrimSpace(line)
	if quoted, ok := strings.CutPrefix(line, `"`); ok && strings.Contains(quoted, `"`) {
		path, rest, _ = strings.Cut(quoted, `"`)
		return path, rest
	}
	if end := strings.IndexAny(line, " \t\n"); end >= 0 {
		return line[:end], line[end:]
	}
	return line, ""
}

func baseName(path string) string {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	if name == "" {
		return path
	}
	return name
}

// interpreterName gives "python" for python3.11 and for Python.exe.
func interpreterName(executable string) string {
	name := strings.TrimSuffix(strings.ToLower(executable), ".exe")
	return strings.TrimRight(name, "0123456789.")
}

// findPythonScript passes over Python's own options, which can be run together as in -um NAME.
func (c *command) findPythonScript() {
	const switches = "bBdEiIOPqRsSuvx" // the options that take no value
	for i := 0; i < len(c.arguments); i++ {
		option, isOption := strings.CutPrefix(c.arguments[i], "-")
		if !isOption {
			c.takeScript(i)
			return
		}
		rest := strings.TrimLeft(option, switches)
		switch {
		case option == "":
			return // the script comes from standard input
		case rest == "W" || rest == "X" || option == "-check-hash-based-pycs":
			i++ // the value is the next word
		case rest == "" || rest[0] == 'W' || rest[0] == 'X':
			continue
		case rest == "m" && i+1 < len(c.arguments):
			c.takeModule(c.arguments[i+1], i+1)
			return
		case rest[0] == 'm' && rest != "m":
			c.takeModule(rest[1:], i)
			return
		default:
			return // -c, or an option that is not known here
		}
	}
}

func (c *command) takeScript(at int) {
	path := c.arguments[at]
	c.script = baseName(path)
	c.isInstalled = strings.HasSuffix(path, "/bin/"+c.script) && !strings.Contains(c.script, ".")
	c.arguments = c.arguments[at+1:]
}

func (c *command) takeModule(name string, at int) {
	c.script = name
	c.isModule = true
	c.arguments = c.arguments[at+1:]
}

// scriptExtension is how the script ends that a launcher is given after its own options. It is
// empty for any other program.
func scriptExtension(program string) string {
	switch program {
	case "torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate", "accelerate.commands.launch",
		"deepspeed", "deepspeed.launcher.launch", "horovodrun", "mpirun", "mpiexec", "srun":
		return ".py"
	case "julia":
		return ".jl"
	case "java":
		return ".jar"
	}
	return ""
}

// skipToScript replaces a launcher's options, which often fill a line, with dots.
func skipToScript(arguments []string, extension string) []string {
	at := slices.IndexFunc(arguments, func(word string) bool {
		return strings.HasSuffix(word, extension) && !strings.HasPrefix(word, "-")
	})
	if at < 0 {
		return arguments
	}
	var kept []string
	if at > 0 {
		kept = append(kept, "...")
	}
	kept = append(kept, baseName(arguments[at]))
	return append(kept, arguments[at+1:]...)
}
