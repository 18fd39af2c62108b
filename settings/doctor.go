package settings

var doctorTable = []row[Broker]{
	{"splav.doctor.window.ms", "300000", integer(100, func(b *Broker, n int64) { b.DoctorWindow = millis(n) }),
		"How long a condition must last before `splav doctor` reports it. Nodes take five samples in this time."},
}
