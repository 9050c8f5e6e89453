package api

// An upload with warm-up samples is a form of this type, with one PartModule and a PartWarmup for each sample.
const (
	TypeForm   = "multipart/form-data"
	PartModule = "module"
	PartWarmup = "warmup"
)
