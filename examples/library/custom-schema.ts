// Writes a struct with a decimal and a timestamp to people.parquet.
import { DataStream, ParquetSink } from 'tailrace';

const schema = {
  PERSON_DETAILS: { NAME: 'string', AGE: 'int', SALARY: 'decimal(38,5)', CREATION_TIME: 'timestamp' },
};

const rows = [[['Fred', 50, '50000.99000', new Date()]], [['Gary', 50, '20000.34000', new Date()]]];

// Rows can as well be gathered while a model runs.
function updateSalary(name: string, salary: string) {
  rows.push([[name, 50, salary, new Date()]]);
}
updateSalary('Alice', '99999.98000');

await DataStream.fromValues(schema, rows).to(ParquetSink('people.parquet'));
