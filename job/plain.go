package job

import "fmt"

func underPlainVariables() (starter, error) {
	if getenv(rankVariable) == "" {
		return nil, nil
	}
	return fromPlainVariables(rankVariable)
}

// underIndexedJob takes a pod that has only its index for one of many that work apart.
func underIndexedJob() (starter, error) {
	switch {
	case getenv(sizeVariable) == "" && (getenv(indexVariable) == "" || getenv(rootVariable) == ""):
		return nil, nil
	case getenv(indexVariable) == "":
		return nil, fmt.Errorf("%s is set, but neither %s nor %s is", sizeVariable, rankVariable, indexVariable)
	}
	return fromPlainVariables(indexVariable)
}

func fromPlainVariables(rankName string) (starter, error) {
	p, err := parsePlace(getenv, rankName, sizeVariable)
	if err != nil {
		return nil, err
	}
	root := getenv(rootVariable)
	id := firstJobOf(root)
	if text := getenv(idVariable); text != "" {
		if id, err = ParseID(text); err != nil || id.special() || id.IsDaemon() {
			return nil, fmt.Errorf("%s=%.64q: want [family,local] with a local job above 0, such as [7,1]", idVariable, text)
		}
	}
	return newRooted(identity{name: p.in(id)}, p.size, root, false)
}
