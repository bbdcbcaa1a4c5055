import { sentSql } from './sent-sql.js';

sentSql('embedded', 'postgres');
