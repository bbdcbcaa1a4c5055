// Reads a table as events, and writes each one's table name and data to DBR2JSON.json.
import { connect, DATA, DataStream, JsonSink, META, SqlSource, sql } from 'tailrace';

const database = await connect('memory:');
await database.query(sql`CREATE SCHEMA "MYSCHEMA"`);
await database.query(sql`CREATE TABLE "MYSCHEMA"."POSAUTHORIZATIONS" (
  "BUSINESS_NAME" varchar(30), "MERCHANT_ID" varchar(100), "PRIMARY_ACCOUNT" numeric, "POS" numeric,
  "CODE" varchar(20), "EXP" char(4), "CURRENCY_CODE" char(3), "AUTH_AMOUNT" numeric(10,3),
  "TERMINAL_ID" numeric, "ZIP" numeric, "CITY" varchar(20))`);
await database.query(sql`INSERT INTO "MYSCHEMA"."POSAUTHORIZATIONS" VALUES (
  'COMPANY 1', 'D6RJPwyuLXoLqQRQcOcouJ26KGxJSf6hgbu', 6705362103919221351, 0, '20130309113025',
  '0916', 'USD', 2.20, 5150279519809946, 41363, 'Quicksand')`);

const events = SqlSource(database, 'MYSCHEMA.POSAUTHORIZATIONS').events();

await DataStream.fromEvents({ TableName: 'string', data: 'json' }, events, (x) => ({
  TableName: META(x, 'TableName'),
  data: DATA(x),
})).to(JsonSink('DBR2JSON.json'));

await database.close();
