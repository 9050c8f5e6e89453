package api

// HeaderBackupSummary is the response header of GET /v1/backup that holds the backup's model.BackupSummary, as JSON.
const HeaderBackupSummary = "Sluice-Backup-Summary"
