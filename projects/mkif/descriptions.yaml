# Model-written descriptions of the 51 Twitter-FMNERG types.
# `concept` says how a type shows in text and in pictures; `versus` sets it apart from each type of the same coarse category.
actor:
  concept: A performer in films or television, mentioned with words like stars, role, cast, premiere and episode. Photos show a styled celebrity on a red carpet, in a film still or on a talk show.
  versus:
    artist: An actor is known for screen roles and appears in film stills or at premieres, rather than beside paintings or fashion designs.
    athlete: An actor gets cast, shoots scenes and promotes movies, wearing a gown, tuxedo or costume instead of a numbered jersey.
    author: An actor speaks lines that others wrote, and fans recognize the face from the screen rather than the name from a book cover.
    businessman: An actor draws talk of auditions, sequels and celebrity romance, posing for flashing cameras with no mention of running a firm.
    character: An actor is the real person who plays a part, with birthdays, interviews and public appearances out of costume.
    coach: An actor works with fellow cast members on a set and is photographed in makeup, far from any sideline or training session.
    director: An actor stars in front of the camera, is praised for a performance and has the face that fills the movie poster.
    intellectual: An actor is admired for charm and memorable roles, seen in glamorous portraits rather than lecturing on research or theories.
    journalist: An actor is the celebrity guest answering questions about a new film, not the person reporting stories from a news desk.
    musician: An actor is linked to movies, seasons and trailers, and is pictured in a dramatic scene rather than singing with an instrument.
    person_other: An actor has screen credits and a fan following, turning up in publicity shots and gossip headlines rather than family snapshots.
    politician: An actor wins parts and acting prizes instead of votes, standing before a premiere backdrop rather than flags and a campaign podium.
artist:
  concept: A painter, photographer, fashion designer, model or other creative figure, mentioned with words like by, portrait, exhibition and collection. Photos often show the artwork itself, a studio, a runway or a fashion shoot.
  versus:
    actor: An artist creates or models a visual style, so the picture features canvases, sculpture or couture instead of a scene from a movie.
    athlete: An artist is credited for drawings, designs and photo shoots, shown in studios and galleries where nobody keeps score.
    author: An artist works in color and form, with captions giving a medium and a year under an image rather than quoting prose.
    businessman: An artist is valued for personal creative vision and handmade pieces, with talk of exhibits and inspiration rather than profits or management.
    character: An artist is the real creator who draws or paints a figure, named in the credit rather than living inside the story.
    coach: An artist sketches, paints or styles original pieces, surrounded by brushes and fabric instead of players waiting for instructions.
    director: An artist makes still images, objects or garments for galleries and runways, without leading a cast and crew through filming.
    intellectual: An artist expresses ideas through illustration and design, and the photo displays an imaginative piece rather than equations or a classroom.
    journalist: An artist composes pictures for beauty or self expression, shared as portraits and collections rather than as coverage of current affairs.
    musician: An artist makes work to be looked at, such as murals, prints and dresses, with no albums or concert tours in the text.
    person_other: An artist has a recognized creative practice, the name following painted by or designed by next to a carefully composed image.
    politician: An artist opens exhibitions and unveils collections, appearing among artworks or in striking outfits rather than debating policy in public office.
athlete:
  concept: A person who competes in sport, mentioned with goals, points, injuries, contracts, trades and team names. Photos show a player in a numbered jersey or racing kit, in action on a field, court or track.
  versus:
    actor: An athlete performs in real contests with scores and statistics, caught sweating in team kit rather than acting out a script.
    artist: An athlete is measured by speed, strength and points, and is pictured running, jumping or holding a ball rather than displaying creative work.
    author: An athlete breaks records and plays through seasons, appearing in action shots with match statistics instead of book titles and literary quotations.
    businessman: An athlete is drafted, signed or traded and wears the uniform on the field, unlike the suited owner who pays the wages.
    character: An athlete is a living competitor with real results and injuries, photographed in a stadium rather than drawn as an invented hero.
    coach: An athlete takes the shots and makes the tackles, wearing a number in the middle of play instead of giving orders from the bench.
    director: An athlete features in match highlights and starting lineups, carrying a bat, racket or helmet rather than working behind a film camera.
    intellectual: An athlete earns fame through physical skill and medals, seen training or celebrating a win rather than teaching or publishing discoveries.
    journalist: An athlete is the subject of the sports report, still in kit after the game while someone else holds the microphone.
    musician: An athlete plays against opponents for a club or nation, with turf, hoops and teammates in view instead of stage lights and guitars.
    person_other: An athlete is identified by a playing position, squad or race result, and usually wears sports gear rather than everyday clothes.
    politician: An athlete chases championships and wins by goals or seconds, dressed in shorts or pads rather than campaigning in a suit.
author:
  concept: A writer of novels, poems or other books, mentioned with wrote, read, novel and signing, or named after a quotation. Photos show a book cover, a quote card or a quiet portrait of the writer.
  versus:
    actor: An author invents stories on the page and meets readers at signings, often represented by a book jacket rather than a famous face.
    artist: An author works with words, so the tweet mentions chapters, poems or publishing and the image carries printed text rather than a painting.
    athlete: An author is followed by readers awaiting the next novel, pictured at a desk or bookshelf with no game or team involved.
    businessman: An author is introduced through titles written and passages quoted, holding a new paperback instead of presenting company products or earnings.
    character: An author is the real writer named after the word by, who comments on the plot and decides what happens to its people.
    coach: An author offers wisdom through essays and memoirs, addressing readers in bookshops rather than drilling a squad on a practice field.
    director: An author produces the manuscript and is credited on the spine, even when somebody else later turns the book into a film.
    intellectual: An author is known chiefly for storytelling, verse or popular books, with literary quotes rather than academic titles and scientific findings.
    journalist: An author publishes novels and other long works, promoted with covers and reader reviews instead of daily bulletins for a news outlet.
    musician: An author releases books and gives readings, shown with pages and a pen rather than recording tracks or performing songs.
    person_other: An author has published writing attached to the name, often set beneath a memorable line or printed large on a cover.
    politician: An author may voice opinions but is known for literature, appearing at libraries and book fairs rather than seeking election.
businessman:
  concept: A founder, executive, investor or owner, mentioned with chief executive, billionaire, startup, deal and company names. Photos show a person in business clothes at a conference, in an office or presenting near a corporate logo.
  versus:
    actor: A businessman is famous for building firms and fortunes, pictured at product launches or board meetings rather than in screen roles.
    artist: A businessman talks about markets, customers and growth, standing before presentation slides instead of showing work made in a studio.
    athlete: A businessman may own the club and negotiate its contracts, but watches from a private box in a suit without ever playing.
    author: A businessman is quoted on success and leadership because of a company career, introduced as founder or investor rather than novelist.
    character: A businessman runs an actual enterprise with real money at stake, seen in corporate headshots rather than comics or scripted scenes.
    coach: A businessman handles ownership, hiring and finance from an office, leaving tactics and daily training to the staff on the sideline.
    director: A businessman leads a company or its board, discussed through shares, mergers and strategy rather than scripts and film shoots.
    intellectual: A businessman turns ideas into sales and investment, speaking under a corporate logo rather than holding a research or teaching post.
    journalist: A businessman makes the announcements and deals that get reported, speaking for a firm instead of questioning others for a broadcast.
    musician: A businessman takes the stage for a keynote about products and revenue, facing seated delegates rather than a singing concert crowd.
    person_other: A businessman comes with an executive title or company affiliation, typically shown in a polished professional portrait or on an industry panel.
    politician: A businessman answers to shareholders and customers, with headlines on wealth and acquisitions rather than ballots, parties and legislation.
character:
  concept: A fictional person or hero from a film, series, comic, book or game, mentioned with plot events, powers and fan jokes. Pictures show cartoons, comic panels, masks, costumes, toys or stills from a scene.
  versus:
    actor: A character is the role being played, existing only in the story and discussed through plot twists, costumes and fictional relationships.
    artist: A character is the figure inside the drawing or fan art, recognized by a signature outfit rather than credited with making it.
    athlete: A character has invented powers and battles villains, wearing a cape, mask or armor instead of competing in real fixtures.
    author: A character lives, loves and dies within a tale, shown in illustrations or adaptations and never credited with writing the book.
    businessman: A character may be rich or run an empire only in fiction, appearing in animation, episodes or as a collectible figure.
    coach: A character may mentor heroes on a scripted quest, pictured in an imaginary world with no actual team or season record.
    director: A character appears within the scenes and drives the storyline, named as hero or villain rather than as maker of the film.
    intellectual: A character can be a wizard or invented genius whose feats are make believe, shown with fantasy props rather than real research.
    journalist: A character speaks scripted dialogue that fans turn into memes and subtitled stills, without reporting on anything in the real world.
    musician: A character belongs to a story franchise and is seen as a cartoon or costume, having no real recording career or tour dates.
    person_other: A character is made up and widely recognized from shows or comics, unlike a private individual photographed in daily life.
    politician: A character rules or rebels only in an imagined realm, with talk of episodes and spoilers rather than real elections.
coach:
  concept: A person who trains or manages a sports team, mentioned with head coach, manager, hired, fired, tactics and season. Photos show an older figure on the sideline with a headset, cap, tracksuit or suit.
  versus:
    actor: A coach is judged on wins and losses, caught shouting from the touchline in team colors rather than posing at a premiere.
    artist: A coach draws up plays and develops players, carrying a clipboard or whistle around a gym instead of making pieces for exhibition.
    athlete: A coach picks the lineup and sets tactics, usually older and standing beside the field in a jacket or headset without a number.
    author: A coach is quoted on effort and teamwork from locker rooms and match briefings, with a squad rather than a novel to discuss.
    businessman: A coach runs practices and makes decisions during games, staying close to the bench rather than managing investments or owning the franchise.
    character: A coach is a real team leader who can be appointed or sacked, photographed at actual matches rather than in fictional scenes.
    director: A coach guides players against an opponent, seen in a huddle or dugout instead of guiding performers on a movie set.
    intellectual: A coach teaches drills and game plans, and even at a college is tied to recruiting and athletics rather than scholarship.
    journalist: A coach answers for the result at the press conference, wearing the club badge and speaking of our players and our season.
    musician: A coach prepares a side for its next fixture, pacing the court with folded arms instead of entertaining fans with songs.
    person_other: A coach holds a named post with a sports program, often titled manager or assistant and surrounded by players in matching kit.
    politician: A coach is hired by a club rather than elected, and talks about defense and selection with a stadium in the background.
director:
  concept: A filmmaker who leads the making of a movie, documentary or series, mentioned with directed by, filming, screening and new project. Photos show someone on set near cameras and monitors or speaking at a film festival.
  versus:
    actor: A director shapes the whole film from behind the camera, credited with directing or casting it rather than starring in it.
    artist: A director tells stories in moving pictures with a crew, seen beside monitors and lighting rigs rather than easels or fashion sketches.
    athlete: A director calls for takes and edits footage, appearing at screenings in casual or formal clothes with no part in sporting competition.
    author: A director brings a script to the screen, with tweets about shooting, cuts and cinema release rather than chapters and publishers.
    businessman: A director holds creative control of a movie or series, discussed for vision and style rather than for a seat on a corporate board.
    character: A director is the real filmmaker deciding how the story is shown, pictured behind the scenes rather than costumed within them.
    coach: A director instructs cast and crew between takes, with a camera or viewfinder nearby instead of a bench full of players.
    intellectual: A director explores subjects through features and documentaries, answering audience questions after a screening rather than presenting academic papers.
    journalist: A director spends months crafting a film for festivals or cinemas, instead of filing quick reports and presenting the daily headlines.
    musician: A director may shoot a music video but is credited for its pictures, staying with the crew while others sing and play.
    person_other: A director is named together with films made, often photographed on location or lined up with the cast at an opening night.
    politician: A director leads productions and faces film critics, appearing on sets and festival panels rather than in parliament or at rallies.
intellectual:
  concept: A scientist, scholar, philosopher or educator, mentioned with professor, doctor, principal, research, theory and lecture. Photos show a person at a lectern, blackboard, laboratory or school, or a portrait beside a thoughtful quotation.
  versus:
    actor: An intellectual appears on screen to explain real knowledge, introduced as a scientist or professor rather than as the star of a drama.
    artist: An intellectual investigates questions with evidence and argument, pictured among charts, formulas or laboratory equipment instead of decorative works.
    athlete: An intellectual is honored for discoveries and teaching, seen in lecture halls or classrooms rather than exerting strength in a contest.
    author: An intellectual is known first for a field of study, with theories, experiments and university posts mattering more than any books written.
    businessman: An intellectual pursues understanding and educates students, linked to a faculty or institute rather than to sales, ownership and personal fortune.
    character: An intellectual is a real thinker whose ideas are cited and debated, shown in archive portraits or lectures rather than fantasy scenes.
    coach: An intellectual teaches academic subjects or heads a school, addressing pupils near a whiteboard instead of preparing a team for matches.
    director: An intellectual presents findings in papers and seminars, and is the specialist featured in a documentary rather than the person filming it.
    journalist: An intellectual offers deep expertise from years of study, carrying an academic title rather than a byline or a network microphone.
    musician: An intellectual speaks to a listening audience about science or philosophy, using slides and notes rather than melodies and instruments.
    person_other: An intellectual is singled out for learning, with titles such as doctor, teacher or professor and a campus or laboratory setting.
    politician: An intellectual analyzes or criticizes policy as a scholar, giving lectures and warnings without holding office or asking for votes.
journalist:
  concept: A reporter, anchor, columnist or broadcast host, mentioned with reports, interviews, live, coverage and an outlet name. Photos show someone at a studio desk or holding a microphone, often above an on screen caption.
  versus:
    actor: A journalist appears on television under their own name to present real stories, seated at a desk with headlines running below.
    artist: A journalist documents current events to inform the public, carrying a press badge or notebook rather than exhibiting imaginative pieces.
    athlete: A journalist comments on games and interviews the players, standing courtside in a jacket with a microphone instead of taking part.
    author: A journalist files timely articles and columns for a paper or channel, promoted through story links rather than book launches.
    businessman: A journalist covers companies from the outside and questions their bosses, identified by a newsroom rather than an executive position.
    character: A journalist is an actual host or correspondent accountable for what airs, seen in broadcast screenshots rather than in a made up plot.
    coach: A journalist breaks team news and gives analysis from a booth or studio, with no authority over lineups or training.
    director: A journalist delivers live updates and interviews straight to camera, tied to a news program instead of a feature film credit.
    intellectual: A journalist gathers facts from sources on changing daily topics, hosting the discussion rather than contributing original scientific research.
    musician: A journalist uses a microphone to ask questions and read bulletins, usually in a news studio rather than before dancing fans.
    person_other: A journalist is publicly tied to a media outlet, named as reporter or anchor while ordinary people are the subjects of the story.
    politician: A journalist moderates debates and presses officials for answers, speaking beside a network logo rather than running as a candidate.
musician:
  concept: An individual singer, rapper, composer or instrumentalist, mentioned with album, song, single, tour, concert and fans. Photos show a performer with a microphone or guitar under stage lights, on cover art or in celebrity snapshots.
  versus:
    actor: A musician is famous for hits and live shows, with tweets about vocals and new tracks rather than parts in films.
    artist: A musician creates sound, dropping singles and playing gigs, and is seen with a microphone or instrument instead of paint or couture.
    athlete: A musician fills arenas on tour and tops the charts, wearing stage outfits under spotlights rather than a team uniform.
    author: A musician writes lyrics to be sung and streamed, with the name on album artwork rather than the jacket of a novel.
    businessman: A musician is followed for songs and personal style, pictured performing or in a recording booth rather than pitching to investors.
    character: A musician may use a stage name and wild costumes, yet is a real performer who records albums and meets fans.
    coach: A musician rehearses for concerts and takes center stage, holding a guitar or sitting at a piano instead of directing players.
    director: A musician sings in the video or composes the soundtrack, receiving credit for the songs rather than for making the film.
    intellectual: A musician moves listeners through voice and rhythm, surrounded by speakers and cheering crowds rather than students and scholarly debate.
    journalist: A musician goes on radio or television to perform and promote a record, as the featured guest rather than the interviewer.
    person_other: A musician has recordings and devoted fans, appearing on gig posters and in concert shots rather than only in personal news.
    politician: A musician draws crowds with a set list and wins fan votes for music prizes, without holding office or making laws.
person_other:
  concept: A named person with no listed profession, such as a friend, relative, student, soldier, victim or suspect, mentioned in greetings, tributes or local news. Photos are usually selfies, family snapshots, school portraits or police pictures.
  versus:
    actor: This is an everyday person with no screen career, named by friends or local news and shown in unpolished personal photos.
    artist: This individual is mentioned for a life event and may be the subject of a picture, without being credited for any artwork or design.
    athlete: This person is greeted, thanked or mourned with no reference to scores or positions, and wears ordinary clothes even when attending a game.
    author: This is someone who may read books or be written about, but has no published titles or famous quotations attached to the name.
    businessman: This is a customer, worker or neighbor seen in casual surroundings, with nothing suggesting that they founded or lead a company.
    character: This is a real though little known human being, appearing in a selfie or missing person notice rather than a fictional story.
    coach: This person may be a parent, volunteer or supporter in a group photo, but carries no responsibility for training a team.
    director: This individual might be caught on a home video or security camera, yet has no film credits and no crew to lead.
    intellectual: This is a pupil, patient or other member of the public, noted for personal circumstances rather than research or a teaching position.
    journalist: This person enters the news as a witness, victim or suspect, shown in a supplied portrait rather than presenting the report.
    musician: This is a private person, perhaps a fan in the crowd, named in birthday wishes or tributes without any songs or tours.
    politician: This is a citizen or service member with no elected role, pictured at home or in the community rather than at an official podium.
politician:
  concept: A leader, lawmaker or candidate for public office, mentioned with president, senator, minister, vote, campaign and policy. Photos show a person in a suit at a podium, debate or rally, often in front of flags.
  versus:
    actor: A politician appears on television for debates and official addresses, judged by polls and decisions rather than by box office success.
    artist: A politician proposes laws and courts voters, and may be the target of a cartoon or portrait rather than its maker.
    athlete: A politician runs in races decided by ballots, shaking hands in formal dress and representing a party rather than a sports club.
    author: A politician is quoted from speeches and statements on government, with a title of office rather than a shelf of literary works.
    businessman: A politician seeks or holds public power, discussing taxes, borders and elections before national flags rather than a company logo.
    character: A politician is a real officeholder whose actions affect citizens, even when mocked in memes or compared with a fictional villain.
    coach: A politician leads a government or campaign, facing voters and legislators in chambers and rallies instead of managing players on match day.
    director: A politician sets national or local policy, photographed signing bills and meeting foreign leaders rather than overseeing a film shoot.
    intellectual: A politician argues along party lines to win support, surrounded by campaign signs and aides rather than research data and students.
    journalist: A politician makes promises and defends a record before the press, standing behind an official seal while reporters ask the questions.
    musician: A politician tours to give speeches and gather endorsements, with placards and bunting on the stage instead of drums and amplifiers.
    person_other: A politician is a public figure titled mayor, governor or minister, attracting partisan comment and press photographs at official occasions.
band:
  concept: A group of musicians performing under one name, mentioned with album, tour, gig, members, reunion and tickets. Photos show several people on stage with instruments, posing together in coordinated outfits or on a concert poster.
  versus:
    company: A band is a handful of performers releasing songs together, pictured as people with instruments rather than as a storefront or product logo.
    educational_institution: A band has members, records and tour dates, shown under concert lights rather than on a campus with classes and graduates.
    government_agency: A band announces gigs and singles to its fans, with stage clothes and guitars in place of official seals and public duties.
    news_agency: A band is the act being reviewed or interviewed, seen in group portraits and album art rather than publishing the headlines.
    organization_other: A band exists to write and perform music, its lineup of singers and players unlike a military unit or miscellaneous institution.
    political_party: A band gathers fans around its sound and competes on the charts, with concert posters instead of candidates and manifestos.
    social_organization: A band may play a benefit show, but its identity comes from songs and live performance rather than a charitable cause.
    sports_league: A band is one musical act traveling between venues, with a set list rather than a schedule of clubs and standings.
    sports_team: A band plays concerts without an opponent, its few members holding microphones and drumsticks rather than wearing numbered kits.
company:
  concept: A commercial business that makes or sells goods and services, mentioned with launch, sales, stock, customers, hiring and deals. Photos show a corporate logo, shop front, headquarters, advertisement or the products it sells.
  versus:
    band: A company has staff, customers and shareholders, represented by a trademark or store rather than by performers posing for an album.
    educational_institution: A company sells products for profit and recruits employees, shown through offices and advertisements rather than classrooms and graduation gowns.
    government_agency: A company competes in the market and must follow regulators, using commercial branding rather than a state seal or legal authority.
    news_agency: A company is the subject of stories about earnings, recalls and launches, offering goods or services rather than news coverage.
    organization_other: A company is plainly a trading firm with prices, brands and revenue, unlike armed services or loosely defined groups.
    political_party: A company seeks buyers and market share, promoting merchandise in its pictures instead of candidates and election slogans.
    social_organization: A company earns money for its owners through sales and contracts, rather than relying on donors and volunteers to advance a cause.
    sports_league: A company may sponsor a competition and put its logo on the boards, but its main trade is retail, technology or services.
    sports_team: A company reports quarterly results and rivals other brands, pictured through shops and packaging rather than players on a pitch.
educational_institution:
  concept: A school, college or university, mentioned with students, campus, class, graduation, alumni and admission, often by its initials. Photos show campus buildings, classrooms, crests, groups of pupils or graduates in caps and gowns.
  versus:
    band: An educational institution enrolls students and runs courses, and may host concerts while being known for its campus and teachers.
    company: An educational institution grants degrees and speaks of faculty, tuition and alumni, with lecture halls in view rather than goods for sale.
    government_agency: An educational institution teaches and conducts academic study, showing pupils and libraries instead of officers enforcing rules for the state.
    news_agency: An educational institution produces graduates and research papers, its posts celebrating student life rather than delivering breaking stories.
    organization_other: An educational institution is specifically a place of learning, with school, academy or college in its name and classes on its calendar.
    political_party: An educational institution admits applicants and holds commencement ceremonies, displaying a crest and gowns rather than campaigning for seats.
    social_organization: An educational institution offers formal lessons, exams and diplomas on a campus, instead of organizing members around advocacy or relief.
    sports_league: An educational institution is a single school that may belong to an athletic conference, but exists mainly for teaching.
    sports_team: An educational institution is the school as a whole, with academics and admissions in focus rather than its squad and game scores.
government_agency:
  concept: An official public body such as a legislature, court, ministry, police force or space agency, mentioned with announces, investigates, approves and officials. Photos show seals, government buildings, hearings, uniformed officers or mission imagery.
  versus:
    band: A government agency issues warnings, rulings and reports, represented by badges and spokespeople rather than by performers on a concert stage.
    company: A government agency is funded by taxes and has power to regulate or investigate, showing an official seal rather than a sales brand.
    educational_institution: A government agency administers public programs and sets rules, staffed by officials in briefing rooms rather than by teachers with students.
    news_agency: A government agency takes official action and releases statements, which media outlets then report alongside pictures of its headquarters or officers.
    organization_other: A government agency is a named department, court or chamber with administrative authority, rather than a fighting unit or informal club.
    political_party: A government agency is a standing part of the state that passes or enforces rules, whichever side won the last election.
    social_organization: A government agency acts with legal authority and a public budget, instead of petitioning, fundraising or gathering voluntary members.
    sports_league: A government agency oversees matters such as health, security and transport, with hearings and inspections in place of fixtures and playoffs.
    sports_team: A government agency serves the public, and its uniforms belong to police or inspectors on duty rather than players in a match.
news_agency:
  concept: A news outlet, newspaper or broadcast network, mentioned with reports, breaking, via, live and interview, often as the source of a story. Photos show a channel logo, studio, headline banner or front page.
  versus:
    band: A news agency broadcasts stories and interviews around the clock, with anchors and captions on screen instead of musicians playing together.
    company: A news agency supplies reporting and programs, cited as the source after a headline rather than discussed for merchandise or sales.
    educational_institution: A news agency informs viewers and readers about today, working from a newsroom rather than teaching enrolled students on a campus.
    government_agency: A news agency reports on officials and questions their claims, marked by a channel logo and holding no power to enforce laws.
    organization_other: A news agency is defined by publishing or airing coverage, with reporters, editions and tickers that other kinds of groups lack.
    political_party: A news agency runs polls and hosts debates, and may be accused of bias, but fields no candidates of its own.
    social_organization: A news agency covers protests and appeals for an audience, sending camera crews instead of organizing volunteers or collecting donations.
    sports_league: A news agency televises and analyzes the games, its logo in the screen corner, while another body organizes the competition.
    sports_team: A news agency posts scores and transfer rumors about many clubs, showing presenters at a desk rather than fielding its own players.
organization_other:
  concept: An organized group outside the listed kinds, often a navy, army, air force, squadron, hospital or club, mentioned with service, members, crew and training. Photos show uniformed personnel, ships, aircraft, insignia or group gatherings.
  versus:
    band: This kind of group serves or trains together, often as a military unit in uniform, with no albums or concert dates.
    company: This is a service branch, club or similar body described through duties and membership, with little sign of products or profit.
    educational_institution: This group may run drills or camps for its recruits, but is not a school with courses, degrees and a student campus.
    government_agency: This is often an armed force or squadron pictured with ships, jets and troops, rather than a ministry, court or legislature.
    news_agency: This body appears in stories for its own operations and ceremonies, and has no role in gathering or broadcasting the news.
    political_party: This group is bound by service or a shared activity, showing ranks and insignia rather than nominees and election rosettes.
    social_organization: This is a unit, institution or club with practical duties, lacking the clear advocacy or charity mission of a civic association.
    sports_league: This organization coordinates crews, missions or member activities, without running a season of matches between competing sports clubs.
    sports_team: This group may pose in matching uniforms, but they are service or work clothes, and the text concerns deployment or duty instead of scores.
political_party:
  concept: An organization that contests elections, mentioned with candidate, voters, primary, seats, leader and convention, often by initials or an adjective. Photos show rallies, party colors and emblems, campaign signs, politicians or polling charts.
  versus:
    band: A political party rallies supporters behind a platform, its stages filled with speakers and placards rather than singers and instruments.
    company: A political party competes for votes and control of government, advertising promises and candidates rather than things to buy.
    educational_institution: A political party promotes an ideology and selects nominees, meeting at conventions rather than holding classes or awarding diplomas.
    government_agency: A political party is a partisan side that wins or loses seats, shown with campaign colors instead of a permanent official seal.
    news_agency: A political party pushes its own message to gain power, appearing as the subject of polls and headlines rather than their publisher.
    organization_other: A political party has a leader, a manifesto and a place on the ballot, which military branches and ordinary clubs do not.
    social_organization: A political party puts up candidates to govern across many issues, rather than lobbying or giving aid for a particular cause.
    sports_league: A political party holds primaries and counts delegates, with electoral maps in the picture instead of brackets and club tables.
    sports_team: A political party defeats rivals at the ballot box, its members wearing suits and campaign badges rather than playing kit.
social_organization:
  concept: A charity, union, association, movement or international body formed around a cause, mentioned with support, donate, rights, members and volunteers. Photos show banners, marches, meetings, aid work or people gathered around a campaign logo.
  versus:
    band: A social organization unites people for a shared cause, pictured with volunteers and banners rather than a small lineup of performers.
    company: A social organization pursues a mission instead of profit, asking for donations, signatures or members rather than advertising to customers.
    educational_institution: A social organization raises awareness through outreach and campaigns, working in communities without enrolling students for formal qualifications.
    government_agency: A social organization stands outside any one state, pressing for change or delivering aid rather than exercising official national powers.
    news_agency: A social organization publishes appeals and statements for its own cause, showing activists at work rather than reporters covering many topics.
    organization_other: A social organization has a clear civic, professional or ideological aim, voiced through advocacy and fundraising rather than military or routine duties.
    political_party: A social organization lobbies, protests or represents its members on chosen issues, without placing its own candidates on the ballot.
    sports_league: A social organization links chapters and supporters for community goals, holding drives and assemblies rather than a championship season.
    sports_team: A social organization brings volunteers together to help or campaign, their matching shirts carrying slogans instead of player numbers.
sports_league:
  concept: A competition or governing body that organizes many teams, mentioned with season, draft, playoffs, standings and rules, often as initials or a hashtag. Photos show a league emblem, tables, trophies or players from different clubs.
  versus:
    band: A sports league schedules contests among many clubs, with an emblem on jerseys and scoreboards rather than a name on albums.
    company: A sports league is discussed through drafts, suspensions and playoffs, pictured with game action rather than shops and consumer goods.
    educational_institution: A sports league groups teams into divisions and ranks them, even college ones, without teaching classes or having a campus.
    government_agency: A sports league fines players and sets the rules of a game, its authority reaching only clubs, referees and competitions.
    news_agency: A sports league stages the matches and sells the rights to show them, often tagged as the topic rather than the source.
    organization_other: A sports league has member clubs, a fixture calendar and a title to win, unlike service branches or general membership groups.
    political_party: A sports league crowns champions after a season of games, with standings and trophies in place of polls and parliamentary seats.
    social_organization: A sports league may be called an association or federation, yet it exists to run athletic competition rather than charity or activism.
    sports_team: A sports league is the whole competition in which clubs meet, never itself winning a match, and its badge appears on every kit.
sports_team:
  concept: A club or national side that plays matches, named by nickname, city or country with win, beat, versus, signs and scores. Photos show players in matching jerseys, a team crest, a lineup graphic or cheering fans.
  versus:
    band: A sports team has a roster, a coach and opponents, pictured in identical jerseys on a field rather than playing music.
    company: A sports team signs players and chases wins for loyal supporters, with a crest and match action rather than product advertisements.
    educational_institution: A sports team may carry a school name, but the tweet is about its game, score or mascot rather than study.
    government_agency: A sports team can represent a nation in a tournament, yet its members are athletes in kit with no official powers.
    news_agency: A sports team makes the results that others report, posting its own lineups and celebrations in club colors rather than general headlines.
    organization_other: A sports team faces rivals at home and away, with balls, numbers and a scoreboard marking it out from other uniformed groups.
    political_party: A sports team wins by goals, runs or points, cheered by fans in scarves and replica shirts rather than backed by voters.
    social_organization: A sports team trains to win its next game, shown huddling or lifting a cup rather than marching for a cause.
    sports_league: A sports team is one side that beats or loses to another, with its own colors, home ground and place in the table.
city:
  concept: A named city, town or village, mentioned after in, to or from, and with downtown, mayor, weather and local events. Photos show a skyline, busy streets, landmarks, rooftops or an event held there.
  versus:
    continent: A city is a single settlement that one can visit in a day, seen as streets and towers rather than a huge landmass.
    country: A city has a mayor and neighborhoods and lies inside a nation, pictured by its skyline instead of a national flag.
    location_other: A city is a populated municipality with homes, traffic and local government, rather than a river, mountain, island or loose region.
    park: A city is the entire urban area containing many squares and gardens, often shown as a wide view of buildings.
    road: A city holds a whole network of streets and is named as a destination or hometown, rather than as one route.
    state: A city usually comes before the comma in a place name, a compact built up area rather than the province around it.
continent:
  concept: One of the great landmasses or a group of nations spanning it, mentioned with across, tour, migration and climate, sometimes as an adjective. Photos show wide maps, satellite views, polar ice or typical landscapes and peoples.
  versus:
    city: A continent stretches over thousands of miles and countless towns, so it is shown on a map rather than by one skyline.
    country: A continent takes in many nations and languages, with the text speaking broadly across borders instead of about one government.
    location_other: A continent is among the few largest divisions of the world's land, not a particular sea, mountain range, island or planet.
    park: A continent spans whole climates and wildlife ranges, visible from orbit and having no gates, footpaths or opening hours.
    road: A continent is a vast area crossed by long journeys and migrations, with no single lane, address or traffic report.
    state: A continent ranks above nations in scale and frames international trends, whereas a state is just one part of one nation.
country:
  concept: A sovereign nation, named directly or by a nationality word, mentioned with government, president, border, war, trade and travel. Photos show national flags, leaders, maps, soldiers or scenes of life in that land.
  versus:
    city: A country has a capital, an army and foreign relations, symbolized by a flag or leader rather than a downtown view.
    continent: A country is one nation with its own government and passport, outlined by political borders within a larger landmass.
    location_other: A country is a sovereign power that signs treaties and has citizens, rather than a natural feature or an informal region.
    park: A country is a whole homeland discussed for its economy and people, far beyond any single garden, square or reserve.
    road: A country is entered through borders with visas and appears in world news, rather than in driving directions or street signs.
    state: A country acts on the international stage under a president or monarch, and contains provinces instead of being one of them.
location_other:
  concept: A place outside the listed kinds, such as a river, sea, beach, mountain, island, bridge, region or planet, mentioned with view, trip and sunset. Photos show natural scenery, coastlines, aerial views or outer space.
  versus:
    city: This place is a natural feature or broad area such as a valley or coast, showing water and terrain rather than a town.
    continent: This is a specific ocean, island, region or even another planet, rather than one of the main landmasses of the world.
    country: This location is defined by geography or custom, like a sea or desert, and has no national government or flag.
    park: This is a canyon, lake, shore or similar spot named for the landform itself, rather than a laid out public ground or neighborhood.
    road: This place is a waterway, peak or landmark admired for its scenery, and is not a street lined with addresses.
    state: This area has natural or informal edges that may cross official boundaries, with no governor or legislature of its own.
park:
  concept: A park, garden, public square, plaza or city neighborhood where people stroll and gather, mentioned with at, walk, visit and rally. Photos show lawns, trees, paths, monuments or open urban spaces with crowds.
  versus:
    city: A park is one green space, square or district within a town, seen close up with benches, paths and people strolling.
    continent: A park is a small local site for an afternoon outing, pictured at ground level rather than on a world map.
    country: A park is a spot where visitors picnic or assemble, with lawns and monuments but no citizens, diplomacy or national economy.
    location_other: A park is a bounded public area kept for leisure or gathering, with gardens or paving rather than open sea or wild terrain.
    road: A park is somewhere to linger on foot, an open lawn or plaza rather than a strip of pavement carrying vehicles.
    state: A park is a particular attraction or quarter with entrances and walkways, even when its name includes the province that manages it.
road:
  concept: A named street, avenue, highway or numbered route, mentioned with traffic, closed, crash, lane, exit and addresses. Photos show pavement, vehicles, road signs, crossings or rows of buildings along a street.
  versus:
    city: A road is one thoroughfare through a town, its name ending in street or avenue and its picture showing lanes and curbs.
    continent: A road is a narrow route between nearby points, mentioned for local delays and seen from a car or sidewalk.
    country: A road has junctions, speed limits and closures, marked by a street sign rather than by national borders and flags.
    location_other: A road is a paved way built for travel, with markings and vehicles instead of the rivers, hills or beaches it passes.
    park: A road carries moving traffic past shops and houses, with talk of crashes and detours rather than picnics and gatherings.
    state: A road is a line on the map, often with a route number and direction, rather than a governed territory it crosses.
state:
  concept: A state, province or similar division of a nation, mentioned with governor, law, primary and statewide, or abbreviated after a town name. Photos show regional maps, state flags, local officials, storms or typical landscapes.
  versus:
    city: A state covers many towns and counties under a governor, often written as two letters after the name of a town.
    continent: A state is an administrative piece of a single nation, with its own local laws and a small outline on the national map.
    country: A state belongs to a larger federation and votes in its elections, having regional government but no embassies or foreign policy.
    location_other: A state has legally drawn boundaries, a capital and a legislature, unlike a lake, mountain range or loosely named region.
    park: A state is a large territory with millions of residents, discussed for bills and weather alerts rather than walks and outings.
    road: A state is the whole jurisdiction that highways run through, shown as a filled shape on a map rather than a stretch of asphalt.
building_other:
  concept: A building outside culture, leisure and sport, such as an office tower, station, airport, hospital or official residence, mentioned with at, outside, built and evacuated. Photos show facades, skyscrapers, terminals, platforms or lobbies.
  versus:
    cultural_place: This building serves work, transport, housing or government, showing offices and concourses rather than exhibits, bookshelves or an altar.
    entertainment_place: This is a practical structure such as a terminal or hospital, which people enter for business or need rather than a night out.
    sports_facility: This structure is a tower, station or residence with floors and corridors, having no playing surface or stands for spectators.
cultural_place:
  concept: A museum, gallery, library, place of worship, palace or school building, mentioned with exhibition, visit, history, service and collection. Photos show historic architecture, displayed artworks, bookshelves, spires or ornate halls.
  versus:
    building_other: A cultural place preserves art, learning or faith, drawing visitors to its collections and heritage rather than serving commuters or office workers.
    entertainment_place: A cultural place invites quiet viewing, study or worship, with paintings, books or stained glass instead of drinks and loud shows.
    sports_facility: A cultural place holds exhibitions, readings and ceremonies in galleries or chapels, rather than matches before roaring stands.
entertainment_place:
  concept: A venue for leisure such as a restaurant, bar, club, theater, concert hall, casino or resort, mentioned with tonight, live, dinner, party and tickets. Photos show stages, neon signs, food, drinks and lively crowds.
  versus:
    building_other: An entertainment place sells a good time through meals, music or games, with menus and marquees rather than desks and departure boards.
    cultural_place: An entertainment place is for dining, dancing and nightlife, pictured with cocktails and colored lights rather than historic collections or prayer.
    sports_facility: An entertainment place centers on a stage, bar or dining room, where guests come for gigs and parties rather than home games.
sports_facility:
  concept: A stadium, arena, ballpark, course or training ground, mentioned with game day, home, kickoff, seats and team names. Photos show a pitch, court or rink surrounded by stands, floodlights, scoreboards and spectators.
  versus:
    building_other: A sports facility is built around a marked playing area with tiered seating, named as a home ground rather than a workplace or transit hub.
    cultural_place: A sports facility fills with fans in team colors for fixtures, showing turf and floodlights instead of artifacts and sacred interiors.
    entertainment_place: A sports facility mainly hosts athletic contests, with goals, hoops or bases in view rather than dinner tables and a dance floor.
art_other:
  concept: A titled creative work outside film, music and publishing, such as a painting, sculpture, photograph, comic strip or live show, mentioned with by, canvas and print. Photos usually show the piece itself, framed or on display.
  versus:
    film_and_television_works: This is usually a single still piece such as a painting or drawing, described by its medium rather than by episodes and cast.
    magazine: This work is an individual creation with its own title, hung or displayed rather than issued monthly with cover lines.
    music: This piece is made mainly for the eye, showing brushwork, chalk or carved form, with nothing to stream or sing along to.
    written_work: This creation communicates through images and materials, its title captioning a portrait or landscape rather than a book to read.
film_and_television_works:
  concept: A movie, television series or program, mentioned with watch, trailer, season, episode, cast, sequel and premiere. Photos show posters, title cards, stills from scenes or the cast together in costume.
  versus:
    art_other: A film or television work unfolds on screen with performers and a plot, promoted by trailers rather than hung in a gallery.
    magazine: A film or television work airs in episodes or opens in cinemas, shown as scenes and posters rather than printed issues.
    music: A film or television work is watched for its story and cast, with seasons and box office figures instead of tracks and chart positions.
    written_work: A film or television work is the screen version, discussed through casting, scenes and release dates rather than pages and chapters.
magazine:
  concept: A periodical such as a fashion, business or news magazine, mentioned with cover, issue, feature, editorial and a month. Photos show a glossy cover with a large masthead, a posed celebrity and headlines, or inside spreads.
  versus:
    art_other: A magazine gathers many articles and photo shoots under a recurring masthead, rather than being one original painting or sculpture.
    film_and_television_works: A magazine puts stars on its cover and prints interviews, arriving at newsstands rather than airing or screening for viewers.
    music: A magazine may profile and rank singers, but it is read in dated issues with headlines instead of being played as a recording.
    written_work: A magazine comes out weekly or monthly with many contributors and a new cover star, unlike a book finished once by its writer.
music:
  concept: A song, single or album, mentioned with listen, now playing, out now, lyrics, remix and the name of a performer. Photos show square cover art, a music player screen, records or a music video frame.
  versus:
    art_other: A piece of music is heard and streamed, credited to a singer or band, and any artwork shown is only its sleeve.
    film_and_television_works: A piece of music is a track or record with vocals and featured performers, found on playlists rather than in cinema listings.
    magazine: A piece of music drops as a single or album and climbs the charts, with a track list instead of articles and cover lines.
    written_work: A piece of music sets words to melody and is played on repeat, pictured as a disc or player screen rather than a bound volume.
written_work:
  concept: A book, novel, poem, play or other titled text, mentioned with read, chapter, author, review, edition and published. Photos show a book cover, printed pages, a manuscript, an electronic reader or a stack of volumes.
  versus:
    art_other: A written work is made of sentences to be read in order, shown as pages or a jacket rather than a standalone image.
    film_and_television_works: A written work is the text that readers finish and review, with a writer and editions rather than a cast and trailer.
    magazine: A written work is one complete title by a named writer, sold as a paperback or download without monthly issues or a masthead.
    music: A written work has chapters or verses enjoyed on the page, linked to libraries and publishers rather than singers and radio play.
brand_name_products:
  concept: A consumer item known by its brand or model name, such as a phone, car, watch, shoe or snack, mentioned with new, buy, price and review. Photos show the item, its logo or its packaging.
  versus:
    game: A brand name product is a physical good to wear, drive, eat or carry, shown in product shots rather than gameplay scenes.
    product_other: A brand name product carries a familiar commercial label and is sold in shops, with the trademark prominent in text and packaging.
    software: A brand name product is the tangible device or merchandise itself, described by design and materials rather than by downloads and updates.
game:
  concept: A video, mobile, card or board game, mentioned with play, level, multiplayer, console, release and a sequel number. Photos show gameplay screenshots, rendered characters, box art, controllers or pieces on a table.
  versus:
    brand_name_products: A game is a title played for fun, with missions and high scores, pictured as a virtual world rather than branded merchandise.
    product_other: A game has rules, players and levels to beat, as distinct from the console, vehicle or other object pictured along with it.
    software: A game offers challenges and stories for amusement, its screen filled with characters and action rather than menus for work or messaging.
product_other:
  concept: A named object outside the listed product kinds, such as an aircraft, ship, spacecraft, weapon, flag, gadget or material, mentioned with model, built and test. Photos show the machine or object itself, often in use.
  versus:
    brand_name_products: This is a craft, piece of equipment or general item known by its type or designation, with little emphasis on a retail label.
    game: This is an actual object such as a vehicle, device or replica, which has no levels, rules or players of its own.
    software: This thing is usually hardware or material that can be touched, photographed as machinery or an artifact rather than an interface.
software:
  concept: An app, operating system, program or cloud service, mentioned with update, install, version, feature, bug and download. Photos show interface screenshots, app icons, settings menus, diagrams or a device running the program.
  versus:
    brand_name_products: Software is the code running on a phone or computer, installed and upgraded, and seen as icons and windows rather than a boxed gadget.
    game: Software helps people message, edit or manage data, displaying toolbars and dashboards instead of quests, opponents and scores.
    product_other: Software has no physical body and changes through patches and releases, so pictures capture a screen rather than a machine or object.
animal:
  concept: A pet, individual creature, breed or species, mentioned with puppy, cat, adopt, rescue, zoo, lost and cute. Photos show a furry, feathered or scaled creature at home, in a shelter or in the wild.
  versus:
    award: An animal is a living creature that eats, plays and gets adopted, shown with paws or wings rather than as a trophy.
    medical_thing: An animal is a pet or wild species visible in the photo, rather than an infection it may carry or a treatment it receives.
    ordinance: An animal has a breed, a habitat or an owner, and may be protected by laws without being a rule itself.
    website: An animal is the dog, cat or other creature starring in a shared picture, not the online platform where it was posted.
award:
  concept: A prize, honor, title or trophy, mentioned with wins, nominated, best, receives, winner and congratulations. Photos show a statuette, cup, medal or plaque, often held by a smiling recipient on a stage.
  versus:
    animal: An award is an honor won for achievement, pictured as polished metal or a certificate, even when it bears a pet like name.
    medical_thing: An award recognizes excellence and brings nominations and applause, with a winner on stage rather than a patient in care.
    ordinance: An award is presented by judges or fans to a chosen winner, celebrated with speeches rather than enforced as a binding rule.
    website: An award is something a person earns and lifts at a ceremony, although the voting for it may happen on an online page.
medical_thing:
  concept: A disease, virus, drug or therapy, mentioned with outbreak, patients, symptoms, vaccine, cure and treatment. Photos show hospitals, health workers in protective gear, pills, microscope images, body diagrams or maps of cases.
  versus:
    animal: A medical thing is an illness, germ or remedy affecting the body, seen through microscopes and clinics rather than as a pet or wildlife.
    award: A medical thing is diagnosed, caught or prescribed, with talk of risk and recovery rather than nominees and celebration.
    ordinance: A medical thing is the condition or medicine itself, involving doctors and doses, as opposed to legislation about health care.
    website: A medical thing spreads among patients or is used to treat them, pictured with syringes and masks instead of web pages.
ordinance:
  concept: A law, bill, treaty, policy or public program, mentioned with pass, repeal, sign, ban, act and deal. Photos show legal documents, lawmakers, signing ceremonies, explanatory charts or protesters holding signs about it.
  versus:
    animal: An ordinance is a written rule debated and voted on, represented by papers and officials rather than by any living creature.
    award: An ordinance creates rights and duties for everyone it covers, being enacted or repealed rather than handed to a winner.
    medical_thing: An ordinance may govern insurance or drug approval, but it is a policy argued in legislatures and courts, not an illness or cure.
    website: An ordinance has clauses and legal force, drawing support or protest, and is not a service that people browse or log into.
website:
  concept: An online site or platform for social networking, video, search or shopping, mentioned with on, follow, post, link, account and stream. Photos show page screenshots, profiles, feeds, browser windows or the logo of the site.
  versus:
    animal: A website is an online destination with users and links, shown as a page layout even if its logo features a creature.
    award: A website hosts posts, videos and polls that people visit daily, counting clicks and followers rather than being won at a ceremony.
    medical_thing: A website is reached by an address and can go offline, its viral content being shared posts rather than disease or medicine.
    ordinance: A website is a platform where people sign in and publish, pictured as a feed or homepage rather than a statute or treaty.
event_other:
  concept: A named happening outside festivals and sport, such as a war, disaster, scandal, conference or political convention, mentioned with during, anniversary, summit and crisis. Photos show speakers and delegates, historical scenes, damage or news graphics.
  versus:
    festival: This event is a serious meeting, conflict or disaster, with panels, soldiers or wreckage in view rather than holiday decorations and performers.
    sports_event: This occasion concerns history, politics or professional life, described through speeches and consequences rather than athletes, fixtures and final scores.
festival:
  concept: A holiday, gala, awards night, concert or arts festival, mentioned with happy, celebrate, lineup, red carpet and a year. Photos show decorations, fireworks, festive crowds, lit stages or celebrities in evening dress.
  versus:
    event_other: A festival is a planned and often yearly celebration, full of greetings, music and dressing up rather than conference business or crisis.
    sports_event: A festival gathers people for tradition, films or live performances, with gowns, costumes and stages instead of teams competing on a field.
sports_event:
  concept: A particular match, race, tournament or championship, mentioned with final, round, versus, winner, score and a year. Photos show athletes competing, packed stadiums, brackets, match posters or champions lifting the trophy.
  versus:
    event_other: A sports event is a scheduled athletic contest with rounds and a champion, showing players and referees rather than delegates or disaster scenes.
    festival: A sports event is decided by goals, points or times, its crowd cheering rival sides rather than enjoying a holiday or concert.
