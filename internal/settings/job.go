package settings

const jobPrefix = prefix + "JOB_"

// jobEntries lists the variables of package job and spindle run. They are no
// settings of a node, but it has to tell them from misspelt ones.
func jobEntries() []Entry {
	var entries []Entry
	for _, name := range []string{"RANK", "SIZE", "ROOT", "ID", "TIMEOUT", "JOINED", "LAUNCHER", "NAME", "EPOCH", "DIR"} {
		entries = append(entries, Entry{Variable: jobPrefix + name})
	}
	return entries
}
