"""The words that private columns are named with, in many languages. One that has a common other meaning is left out."""

from headwater.privacy.folding import vocabulary

SECRET = vocabulary("""password passwd pwd pw passphrase passcode secret secrets token credential credentials apikey
    salt otp pin cvv cvc authorization cookie mdp senha parola şifre sifresi hasło heslo jelszó geheimnis secreto
    segredo segreto""")
PERSONAL = vocabulary("""email emails emailaddress mail phone phones phonenumber telephone tel mobile msisdn fax
    whatsapp cellphone firstname lastname fullname surname forename givenname nickname username login fname lname ssn
    nino passport iban pan creditcard dob birth birthday birthdate dateofbirth born salary wage compensation
    remuneration address addr street ip ipaddress imei aadhaar aadhar
    handy handynummer strasse hausnummer gehalt lohn einkommen steuernummer steuerid kontonummer
    apellido correo celular móvil calle domicilio nacimiento sueldo salario pasaporte cédula curp
    prénom courriel rue naissance salaire passeport
    sobrenome apelido telemóvel rua morada logradouro nascimento passaporte cpf
    cognome cellulare nascita stipendio passaporto
    straat huisnummer mobiel salaris loon bsn paspoort adres
    mobil mobilnummer gata osoite puhelin palkka hetu cpr månadslön
    imię imiona ulica pesel urodzenia wynagrodzenie pensja paszport
    soyad soyadı soyisim adresi eposta doğum maaş tckn pasaport
    фио почта инн снилс оклад""")
# These are private wherever they stand in a name, since compounds, endings and some scripts leave no gap around them.
STEMS = vocabulary("""passwort kennwort contraseña contrasenia motdepasse palavrapasse wachtwoord lösenord passord
    adgangskode kodeord salasana telefon telefoon rufnummer adress anschrift mobilfunk direccióndeenvío
    direccióndelcliente direccióndefacturación direccióncliente direcciónenvío direcciónpostal
    endereço indirizzo vorname
    nachname familienname benutzername geburt geboorte voornaam achternaam gebruikersnaam förnamn efternamn fornavn
    etternavn efternavn etunimi sukunimi nazwisko příjmení födelse fødsel syntymä personnummer henkilötunnus
    burgerservice rekeningnummer kreditkarte kartennummer ausweis reisepass sozialversicherung versichertennummer
    codicefiscale securitésociale seguridadsocial kimlikno tckimlik adsoyad epostadres sähköposti puhelinnumero
    пароль фамили отчеств телефон адрес паспорт рождени зарплат номеркарты
    密码 密碼 密钥 姓名 电话 電話 手机 手機 邮箱 郵箱 电子邮件 地址 住址 身份证 身分證 护照 護照 生日 出生 工资 薪资
    薪水 卡号 用户名 パスワード 暗証番号 氏名 苗字 名字 フリガナ 携帯番号 メールアドレス 住所 生年月日 誕生日 給与 年収
    マイナンバー 口座番号 カード番号 비밀번호 성명 전화 휴대폰 이메일 주소 생년월일 주민등록 급여 연봉""")
# The second word, with the words that make it private when they come before it.
PAIRS = {
    "key": vocabulary("api access private secret signing encryption license ssh"),
    "number": vocabulary("""card account security insurance license licence national contact routing tax cc acct
        nhs"""),
    "num": vocabulary("card account contact cc acct"),
    "no": vocabulary("card account contact cc acct nhs kart"),
    "pass": vocabulary("user login account admin db"),
    "answer": vocabulary("security question"),
    **dict.fromkeys(("license", "licence"), vocabulary("driver driving")),
    "plate": vocabulary("license licence number"),
    "card": vocabulary("credit debit"),
    "id": vocabulary("national tax steuer"),
    "post": vocabulary("e"),
    "posta": vocabulary("e"),
    "acceso": vocabulary("clave"),
    **dict.fromkeys(vocabulary("tarjeta cuenta carte cartão carta karty"), vocabulary("numero num nr numer")),
}
# Private where the rest of the name only says whose it is, as in `dni_cliente` and not in `liczba_dni`.
ALONE = vocabulary("""race raza raça rasse razza ırk din dini tanı caste casta dx mrn dni nie nif rut clave
    credo conviction dirección diagnostic 姓 名""")
# The same, but only above text: as numbers they are bytes received and near infrared.
ALONE_AS_TEXT = vocabulary("rx nir")

# Health, belief, origin, politics and sex life. Their type or status is as private as they are.
SPECIAL = vocabulary("""diagnosis diagnoses icd snomed disease illness symptom comorbidity medication medicine meds
    drug prescription smoker therapy marital allergy disability pregnancy pregnant hiv bmi surgery vaccine vaccination
    immunization immunisation hba cholesterol glucose systolic diastolic genotype biometric religion religious faith
    ethnicity ethnic racial nationality citizenship sexuality political criminal
    befund maladie ordonnance dolencia síntoma sintomo doença malattia farmaco ziekte choroba lek leki ilaç
    etnia ethnie etnisitet uskonto geloof wyznanie mezhep parteizugehörigkeit""")
SPECIAL_STEMS = vocabulary("""diagnose diagnóstico diagnosi diagnoza diagnoosi rozpoznanie teşhis medikament
    medikation medicament medicatie medicijn läkemedel legemiddel lægemiddel lääkitys krankheit erkrankung enfermedad
    sjukdom sykdom sygdom sairaus hastalık allergi alergi alerji behinderung discapacidad deficiência disabilità
    niepełnospraw schwanger embarazo grossesse gravid zwanger religi konfession ethnizität etnicit gewerkschaft
    staatsangehörigkeit nationalit nacionalidad nazionalità bloodtype bloodgroup bloodpressure blutgruppe blutdruck
    bloedgroep blodgrupp groupesanguin sanguíneo sanguigno grupakrwi kangrubu sexualorientation orientaciónsexual
    orientaçãosexual orientationsexuelle sexuelleorientierung genderidentity tradeunion unionmember partyaffiliation
    mentalhealth healthcondition treatmentplan medicalcondition medicalhistory medicalrecord chiefcomplaint causeofdeath
    labresult диагноз заболеван болезн лекарств аллерги инвалидност религи вероисповед национальност группакрови
    诊断 診斷 診断 疾病 病名 病史 病歴 既往 症状 用药 药物 处方 処方 薬剤 过敏 アレルギー 血型 血液型 宗教 民族 种族
    人種 政治面貌 国籍 진단 질병 병명 종교 혈액형""")
# With one of these a medicine is merchandise, unless the name or the table is about people.
GOODS = vocabulary("doses vials stock inventory shipment syrup")
# Private in a name or a table that is about care, and not in `item_condition` or an experiment's `treatment`.
CLINICAL = vocabulary("""condition treatment procedure health dose doses dosage result finding complaint reason
    note diagnostic diag problem weight behandlung therapie tratamiento tratamento traitement terapia""")
CARE = vocabulary("""patient medical clinical clinic hospital admission encounter paciente paziente pacjent hasta
    patienten""")

NAME = vocabulary("name nom nombre nome naam navn namn nimi isim ismi adı имя 名前 이름")
# A column that is called just this holds people, unless it holds their codes.
PERSONS = vocabulary("""customer person employee patient student guest passenger applicant candidate cardholder
    kunde kunden kundin mitarbeiter ansprechpartner patienten cliente empleado paciente persona alumno employé
    personne salarié funcionário pessoa aluno dipendente paziente klant klanten medewerker werknemer persoon kund
    asiakas potilas pasient ansatt anställd medarbejder klient klienta pracownik pracownika pacjent pacjenta osoba
    müşteri çalışan hasta kişi клиент клиента сотрудник сотрудника пациент пациента покупатель
    客户 客戶 顾客 顧客 员工 患者 社員 従業員 担当者 联系人 客户名称 客户名 顧客名 患者名 社員名 고객 고객명 환자
    직원""")
# These may also be a program, a tier or a company.
PEOPLE = PERSONS | vocabulary("""first last middle full given family maiden display legal user client people contact
    staff member buyer seller owner author manager agent rep driver rider recipient sender assignee reporter reviewer
    approver holder doctor physician nurse teacher lead subscriber by salesperson payee beneficiary spouse
    benutzer nutzer käufer verkäufer empfänger absender inhaber bearbeiter sachbearbeiter fahrer arzt kontakt
    usuario comprador vendedor destinatario titular contacto médico conductor completo utilisateur acheteur vendeur
    destinataire médecin famille complet contato utente medico gebruiker ontvanger bruger bruker användare użytkownik
    odbiorca lekarz kullanıcı alıcı пользователь пользователя получатель врач 用户 收件人""")
THINGS = vocabulary("""product item sku brand category plan event campaign channel country city state region store
    shop warehouse site page file table column job task metric status type model device app service team department
    genre album track playlist media airport airline carrier currency language color colour tag feature step stage
    source queue station sensor project planet county district province town location destination origin
    company manufacturer supplier vendor publisher merchant organization organisation firma hersteller empresa
    produkt artikel marke kategorie stadt ort land filiale abteilung producto artículo marca categoría ciudad país
    provincia tienda archivo produit article marque catégorie ville pays magasin fichier produto cidade loja estado
    prodotto città comune paese negozio stad plaats winkel tuote kaupunki miasto ürün şehir marka kategori город
    товар товара 城市""")
# A last word that makes a column a fact about the private thing, not the thing itself.
COUNTS = vocabulary("count at length rate sales revenue orders share version anzahl")
ABOUT = COUNTS | vocabulary("""type kind status verified valid confirmed domain provider country city state region
    opt in out enabled sent opened os platform method model brand campaign channel template opens clicks sessions""")
# The same in other languages, where it may come first or be run together with the thing.
ABOUT_ELSEWHERE = vocabulary(
    "typ tipo tyyppi tipi türü тип anzahl país pays ciudad cidade ville 类型 類型 種別 区分 品牌 数量"
)
# Where the noun comes first, as in segmento_cliente, the person after it only says whose it is.
TRAITS = vocabulary("""segment segmento categoría catégorie classe clase nivel niveau grupo groupe gruppo estado statut
    stato status type región provincia città miasto kraj статус сегмент город""")
# What a person earns, as a name's last word or before "rate". Elsewhere, as in pay_method, these say nothing.
PAY = vocabulary("pay income salary wage compensation")
# Plurals that mostly count things.
COUNTED = vocabulary("tokens logins pins cookies pans salts streets mobiles births ips faxes races")
UNMISTAKABLE = ("password", "passwd", "secret", "token", "email", "address", "salary")  # at the end of any word
QUALIFIERS = vocabulary("""home work cell line hash base net gross annual dt date code brutto netto jahres monats
    grund stunden""")
FILLERS = vocabulary("of de del du da do di des la el der van code codigo no nr num number numero")
DIGESTS = vocabulary("""id key uuid guid sk pk fk ref checksum digest sha md etag commit row record diff content file
    tx txn transaction block trace span event order request""")
