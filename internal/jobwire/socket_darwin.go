package jobwire

import "os"

func defaultFolder() string { return os.TempDir() }
