package embedded

import (
	"context"

	"google.golang.org/protobuf/encoding/protowire"
)

// taskTables hold the tasks that Temporal does not delete together with their workflow.
// Each has the numbers of the fields that lead to the workflow id in its protobuf messages.
var taskTables = map[string][]protowire.Number{
	"timer_tasks":      {2},
	"transfer_tasks":   {2},
	"visibility_tasks": {2},
	"tasks":            {1, 2},
	"tasks_v2":         {1, 2},
}

// tasksPerQuery is small, because the server cannot use its only connection during a query.
const tasksPerQuery = 1000

// dropTasks deletes the tasks of workflows that no longer exist.
func (d *database) dropTasks(ctx context.Context, workflowIDs []string) error {
	isWanted := map[string]bool{}
	for _, id := range workflowIDs {
		isWanted[id] = true
	}
	for table := range taskTables {
		for after := int64(0); ; {
			last, doomed, err := d.findTasks(ctx, table, after, isWanted)
			if err != nil {
				return err
			}
			for rowID, taskID := range doomed {
				// The task's id is tested too, because a new task may have taken the row of one that has ended.
				statement := `DELETE FROM ` + table + ` WHERE rowid = ? AND task_id = ?` //nolint:gosec // The table is one of the above.
				if _, err := d.pool.ExecContext(ctx, statement, rowID, taskID); err != nil {
					return err
				}
			}
			if last == after {
				break
			}
			after = last
		}
	}
	return nil
}

// findTasks reads the next rows of a table. It returns the last row's id, and the id of each wanted task by that of its row.
func (d *database) findTasks(
	ctx context.Context, table string, after int64, isWanted map[string]bool,
) (last int64, found map[int64]int64, err error) {
	query := `SELECT rowid, task_id, data FROM ` + table + ` WHERE rowid > ? ORDER BY rowid LIMIT ?` //nolint:gosec // The caller names the table.
	rows, err := d.pool.QueryContext(ctx, query, after, tasksPerQuery)
	if err != nil {
		return 0, nil, err
	}
	defer rows.Close()
	last = after
	found = map[int64]int64{}
	for rows.Next() {
		var taskID int64
		var task []byte
		if err := rows.Scan(&last, &taskID, &task); err != nil {
			return 0, nil, err
		}
		for _, number := range taskTables[table] {
			task = fieldOf(task, number)
		}
		if isWanted[string(task)] {
			found[last] = taskID
		}
	}
	return last, found, rows.Err()
}

// fieldOf returns the content of a string or a message in a protobuf message, or nil.
func fieldOf(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == wanted && wireType == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return content
		}
		message = message[size:]
	}
	return nil
}
