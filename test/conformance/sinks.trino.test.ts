import { sinksAgree } from './sinks.js';
import { everyCase } from './sinks-cases.js';

sinksAgree(['the lake, on Trino', 'Iceberg, on Trino'], everyCase());
