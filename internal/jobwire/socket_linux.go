package jobwire

func defaultFolder() string { return "" }
