// Writes the rows whose net present value is positive to output_npv.pq.
import { join } from 'node:path';
import { CsvSource, ParquetSink } from 'tailrace';

const source = CsvSource(join(import.meta.dirname, 'input_historical.csv'));
const sink = ParquetSink('output_npv.pq');

await source
  .toDataStream()
  .filter((row) => row.get('npv') > 0)
  .to(sink);
