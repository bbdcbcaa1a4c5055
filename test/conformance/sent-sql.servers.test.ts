import { sentSql } from './sent-sql.js';

sentSql('mysql', 'mysql');
